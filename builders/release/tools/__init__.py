"""The push, export, report and verify commands."""
