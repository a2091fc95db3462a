"""Read a spoke's live state, and make single objects match their manifests."""
