"""Do all that is asked of one cluster: register it, publish its works and sync it."""
