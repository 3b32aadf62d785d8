"""The build driver: settings, stages, splits, totals and recording reports."""
