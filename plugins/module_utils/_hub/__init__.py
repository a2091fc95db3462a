"""Manage the hub: its set-up, its clusters, their bindings and their Leases."""
