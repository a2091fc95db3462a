"""Fetch and render Helm charts for the `helm` source."""
