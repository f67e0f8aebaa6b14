"""Sources of rows, their random split, and their statistics."""
