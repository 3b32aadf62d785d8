"""The work directory: keys, versions, atomic writes and cached clips."""
