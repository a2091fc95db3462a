"""Run one module's job for one cluster, in a process of our own."""
