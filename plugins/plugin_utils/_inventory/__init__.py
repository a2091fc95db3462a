"""The parts of the inventory plugin `clusters`."""
