"""Writes the shards and tables of a release, in an order that keeps it consistent."""
