"""Decide, without I/O, which objects may be pruned."""
