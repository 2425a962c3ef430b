"""A root from the Cholesky factor of G, where that keeps its digits. It costs far less than QR."""

import numpy as np
from scipy.linalg import solve_triangular

from shrinkage.arrays import Vector, column_squares
from shrinkage.design.problems.base import Problem, Root
from shrinkage.design.problems.lanczos import largest_eigenvalue
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.runtime import memory

LEAST_TERMS = 64  # with fewer, any root takes a millisecond or so


def quick_root(problem: Problem) -> Root:
    """Of all the live terms."""
    terms = len(problem.live)
    suits = LEAST_TERMS < terms < problem.free_rows / 2 and not problem.kept_rank
    return (suits and memory.fits(4 * terms**2) and _factored(problem)) or problem.root()


def _factored(problem: Problem) -> Root | None:
    live = problem.live
    gram = problem.block(live, live)
    try:
        lower = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return None

    def inverse_times(vector: Vector) -> Vector:
        half = solve_triangular(lower, vector, lower=True, check_finite=False)
        return np.asarray(solve_triangular(lower, half, 1, lower=True, check_finite=False))

    largest, inverse = (largest_eigenvalue(f, len(live)) for f in (gram.__matmul__, inverse_times))
    b = solve_triangular(lower, problem.cross[live], lower=True, check_finite=False)
    leftover = problem.total - column_squares(b)
    if largest * inverse <= MOST_CONDITION / 2 and all(leftover * MOST_CONDITION >= problem.total):
        return Root(live, lower.T, b, leftover, problem.noise[live])
    return None
