"""Compile and split works, record them as releases, and write them to the hub."""
