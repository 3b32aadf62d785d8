"""Converts functions to CLI commands, and declares the options and commands of both corpora."""
