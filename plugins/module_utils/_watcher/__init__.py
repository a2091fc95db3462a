"""Watchers: checks on a cluster, and the objects that list them."""
