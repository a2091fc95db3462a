"""Assess the health of objects and works."""
