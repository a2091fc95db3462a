"""Compile, publish, apply and prune ManifestWorks, and report their status."""
