"""Formulas: from text to plain data, and from that data to terms. Nothing here is run as code."""
