"""Read, fetch, render and patch a work's sources, on the controller."""
