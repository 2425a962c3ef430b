"""Penalties with blocks, bounds or bends, on any quadratic."""
