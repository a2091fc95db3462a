"""Reach clusters through Cluster API, a Secret on the hub, or Rancher."""
