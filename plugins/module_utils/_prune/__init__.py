"""Delete or orphan the objects that a work no longer lists."""
