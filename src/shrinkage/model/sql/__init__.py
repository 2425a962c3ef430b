"""A linear model as one SELECT. Names and levels are quoted, and so stay text.

It is written directly, and not through SQLGlot: the dialects differ in how a cell is read as a
level, a number or a date, which no translator knows.
"""
