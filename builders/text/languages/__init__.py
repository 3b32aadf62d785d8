"""Language-specific normalization and verbalization rules."""
