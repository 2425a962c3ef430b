"""A linear model as one SELECT. Names and levels are quoted, and so stay text."""
