"""Read, apply and prune the objects of a spoke."""
