"""Roll a release out to the fleet in stages and batches, and take it back if a stage fails."""
