"""Reaching and registering clusters through Cluster API, a Secret on the hub, or Rancher."""
