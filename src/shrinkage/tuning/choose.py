"""Choosing a point on a risk curve."""

import numpy as np

from shrinkage.arrays import Index, Matrix

TIED = 1e-10  # risks this close differ by rounding, which must not choose between them


def lowest(risk: Matrix) -> Index:
    """For each response, the simplest of the points with the least risk."""
    least = risk.min(axis=0)
    return np.argmax(risk <= least + TIED * np.abs(least), axis=0)  # type: ignore[no-any-return]


def choose(risk: Matrix, stderr: Matrix, rule: str, paths: Index) -> Index:
    """`paths` says which path each point lies on: the one-standard-error rule stays on the best."""
    best, each = lowest(risk), np.arange(risk.shape[1])
    if rule == "min":
        return best
    limit = risk[best, each] + np.nan_to_num(stderr[best, each])
    return np.argmax((risk <= limit) & (paths[:, None] == paths[best]), axis=0)  # type: ignore[no-any-return]
