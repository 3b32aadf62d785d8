"""An offline HTML report on a release, for choosing its filter thresholds."""
