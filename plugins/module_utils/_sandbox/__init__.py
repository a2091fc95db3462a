"""Run a hub and spokes on loopback, made of real Kubernetes servers."""
