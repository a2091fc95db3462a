"""Hold the programs for developers, which the Makefile runs."""
