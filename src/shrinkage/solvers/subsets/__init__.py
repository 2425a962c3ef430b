"""The searches for a subset of the columns."""
