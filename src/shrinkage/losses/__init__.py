"""The losses, one a file. Predicting needs them, so they need only NumPy."""
