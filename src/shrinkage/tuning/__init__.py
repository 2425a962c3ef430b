"""Estimating the risk along a path, and choosing a point on it."""
