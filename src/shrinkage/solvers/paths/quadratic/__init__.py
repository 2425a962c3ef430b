"""The least of a quadratic plus a penalty."""
