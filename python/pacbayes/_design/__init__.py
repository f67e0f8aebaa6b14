"""Designs: learnt from some rows, and then applied to each row by itself."""
