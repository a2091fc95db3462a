"""Read and write what a spoke stores: live objects, AppliedManifestWorks and Helm's release Secrets."""
