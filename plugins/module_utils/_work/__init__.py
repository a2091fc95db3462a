"""ManifestWorks: compiling, publishing, applying, pruning and status."""
