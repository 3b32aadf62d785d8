"""Device selection, batching, numeric precision and matrix kernels."""
