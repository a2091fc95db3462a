"""Decide, without I/O, how a release history changes and what a rollback concerns."""
