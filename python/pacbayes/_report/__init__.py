"""A description as one HTML page, with its figures."""
