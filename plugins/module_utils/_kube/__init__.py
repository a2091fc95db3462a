"""Talk to a Kubernetes API server: connections, requests, discovery and redaction."""
