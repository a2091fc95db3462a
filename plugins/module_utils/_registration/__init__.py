"""Pushing a registration to a new cluster."""
