"""Decide, without I/O, whether an object has drifted, who owns its fields and how to write it."""
