"""Templates of the dataset cards and pages. Installed as `builders.cards`."""
