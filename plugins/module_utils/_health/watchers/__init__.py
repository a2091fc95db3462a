"""Evaluate the checks of Watcher objects and of the watcher module."""
