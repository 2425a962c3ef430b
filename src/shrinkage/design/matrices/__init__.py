"""The matrix that the training sets of wide or sparse data share."""
