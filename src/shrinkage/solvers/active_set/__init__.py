"""The exact solver for a quadratic with the lasso's penalty."""
