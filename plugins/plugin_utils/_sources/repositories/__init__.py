"""Read sources from git repositories and OCI registries."""
