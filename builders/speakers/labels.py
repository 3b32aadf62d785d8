"""The speaker label of unidentified speech. Loaders import this module, so it has no imports."""

UNIDENTIFIED = -1
