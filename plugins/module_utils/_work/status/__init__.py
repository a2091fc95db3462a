"""Build the conditions and feedback that a sync writes to a work's status."""
