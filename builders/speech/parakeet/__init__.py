"""NVIDIA's Parakeet TDT."""
