"""Talking to an API server: connections, requests, discovery and redaction."""
