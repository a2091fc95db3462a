"""Read a cluster's checks, and run them from the controller."""
