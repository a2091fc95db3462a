"""Reconcile one cluster: publish its works, then sync its spoke in iterations."""
