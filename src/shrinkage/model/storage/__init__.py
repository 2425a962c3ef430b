"""The model file, and the readers of its earlier formats."""
