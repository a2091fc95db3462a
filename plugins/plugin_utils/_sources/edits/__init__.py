"""Edit what the sources hold: patches, images and substitution."""
