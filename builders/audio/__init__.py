"""Audio decoding, pause detection, clip extraction and signal metrics."""
