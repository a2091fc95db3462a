"""Keep the projects that share a cluster from hurting each other."""
