"""Take over workloads that already run on a spoke."""
