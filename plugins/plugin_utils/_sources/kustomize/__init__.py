"""Build kustomizations."""
