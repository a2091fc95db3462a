"""Push a registration to a new cluster."""
