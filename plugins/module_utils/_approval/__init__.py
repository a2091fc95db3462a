"""Identify a plan, and keep a run to the one that was approved."""
