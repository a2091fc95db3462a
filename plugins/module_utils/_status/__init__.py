"""Build a work's status conditions, feedback values and summary, and explain its failures."""
