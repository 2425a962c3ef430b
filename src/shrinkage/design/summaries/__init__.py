"""Mergeable summaries of rows, and the pass that makes one for each cell of the folds."""
