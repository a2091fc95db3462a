"""Judge, without I/O, the health of objects and works from their status."""
