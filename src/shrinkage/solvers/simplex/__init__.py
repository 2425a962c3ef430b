"""Quantile regression as a linear programme, from one vertex to the next."""
