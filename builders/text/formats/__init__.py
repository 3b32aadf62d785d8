"""One reader module per transcript file format."""
