"""What earlier releases offered and saved. `record` says how the samples are made."""
