"""Work with manifests without a server: reading, identity, order, validation and diffs."""
