"""Penalised paths: one driver, with training sets and penalties side by side as lanes."""
