"""The hub: its set-up, its clusters, their binding and their Leases."""
