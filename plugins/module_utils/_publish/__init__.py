"""Compile a project's works into ManifestWorks, and write them to the hub."""
