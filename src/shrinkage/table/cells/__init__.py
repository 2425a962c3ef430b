"""What a column is, and which number, level or date a cell means."""
