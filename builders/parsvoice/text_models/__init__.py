"""Models of sentence completeness and punctuation, and their training."""
