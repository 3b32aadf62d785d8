"""Builds speech datasets from long recordings."""
