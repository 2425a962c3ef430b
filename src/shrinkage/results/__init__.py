"""Released names for parts of `shrinkage.model`."""
