"""Rows under a design, and their sums: `Statistics`, and files as a `Table`."""
