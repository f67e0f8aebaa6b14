"""What every layer uses: errors, checks of arguments, locks, and the archive."""
