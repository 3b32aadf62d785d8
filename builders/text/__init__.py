"""Transcript parsing, tokenization, text normalization and per-language verbalization."""
