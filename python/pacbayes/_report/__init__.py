"""What the commands say about a model: sections of tables, as text or as one HTML page."""
