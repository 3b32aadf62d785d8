"""The schemas, filters, index and dataset card of a release, and its readers and writers."""
