"""Reads a release from a local directory or the Hub."""
