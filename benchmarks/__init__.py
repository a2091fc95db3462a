"""Time hubspoke.k8s beside other tools, on real API servers."""
