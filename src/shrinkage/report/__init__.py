"""Models and comparisons as text, plots and a page."""
