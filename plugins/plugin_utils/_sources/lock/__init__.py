"""Pin what ranges, branches, tags and URLs stand for, in a lock file."""
