"""Evaluate checks on a cluster, and the Watcher objects that list them."""
