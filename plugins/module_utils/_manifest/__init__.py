"""Objects without a server: reading, identity, order, validation and diffs."""
