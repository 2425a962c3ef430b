"""One training set as a quadratic, from its cross-products or from its rows."""
