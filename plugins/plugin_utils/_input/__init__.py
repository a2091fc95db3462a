"""Read and validate what a user gives: options, paths, selectors and templates."""
