"""Execution: local process pools, Ray, the GPU device server and progress reporting."""
