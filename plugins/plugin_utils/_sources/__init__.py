"""Reading, fetching, rendering and patching a work's sources, on the controller."""
