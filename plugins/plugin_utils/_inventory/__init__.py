"""Implement the inventory plugin `clusters`."""
