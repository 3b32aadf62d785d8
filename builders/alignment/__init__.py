"""Aligns a reference to a hypothesis, verifies it, and finds boundaries and segments."""
