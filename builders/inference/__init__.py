"""Cached and batched model calls: recognition, gap decoding, text scoring and overlap."""
