"""Turn each work module's options into a request, and the outcome into its return values."""
