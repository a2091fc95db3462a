"""Roll a release out to the fleet in stages and batches, and roll it back if a stage fails."""
