"""Define the types that the features share, such as works, requests and results."""
