"""The values of `completion_status`. Loaders import them, so this module imports nothing."""

COMPLETE, CLAUSE, INCOMPLETE = "Complete", "Clause", "Incomplete"
