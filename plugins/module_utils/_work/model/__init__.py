"""Define the data types for works, AppliedManifestWorks, releases, requests, plans and results. Nothing does I/O."""
