"""Ridge at a few penalties, each by a Cholesky factor: a seventh of the cost of a spectrum."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from shrinkage.arrays import Matrix, Vector, column_squares
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Equations
from shrinkage.design.problems.lanczos import largest_eigenvalue
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.model.parts.coefficients import Listed
from shrinkage.model.parts.lazy import Lazy
from shrinkage.solvers.fits import Fits


def by_cholesky(equations: Equations, lams: Vector, with_df: bool) -> Fits | None:
    """None where a factor would keep too few digits. Every λ is positive and finite.

    The df doubles the cost, so without `with_df` it is left until someone asks.
    """
    room, solutions, dfs = np.empty(equations.matrix.shape), list[Matrix](), list[float]()
    for lam in lams[::-1]:  # the smallest is the likeliest to fail
        factor = _Factor.of(equations, lam, room)
        if factor is None or not (solutions or factor.is_accurate()):
            return None
        solutions.insert(0, factor.solve(equations.right))
        if with_df:
            dfs.insert(0, factor.df())
    if with_df and min(dfs) * MOST_CONDITION < len(room):  # it is a difference
        return None
    stack = np.array(solutions)
    points, size, responses = stack.shape
    theta = equations.theta(np.moveaxis(stack, 0, 2).reshape(size, -1))
    by_response = np.moveaxis(theta.reshape(-1, responses, points), 1, 0)
    path = Listed((equations.support,) * responses, tuple(by_response))
    # Between rows, the residual is λ times the solution.
    rss = lams[:, None] ** 2 * column_squares(np.moveaxis(stack, 1, 0))
    singular = Lazy(partial(decompose.singular_values, equations.matrix, equations.removed))

    def df() -> Matrix:
        if with_df:
            return np.array(dfs)[:, None]
        values = singular.get() ** 2
        return np.asarray(np.sum(values / (values + lams[:, None]), axis=1, keepdims=True))

    known = (lambda: rss) if equations.between_rows else None
    return Fits(path, df, known, lams[:, None], singular_values=singular)


@dataclass(frozen=True, eq=False)
class _Factor:
    """L, with LLᵀ = matrix + λI.

    SciPy's BLAS alone is used: NumPy's has its own threads, and the two would share the cores.
    """

    equations: Equations
    lam: float
    lower: Matrix  # above the diagonal it holds what is left of the matrix

    @staticmethod
    def of(equations: Equations, lam: float, room: Matrix) -> "_Factor | None":
        room[:] = equations.matrix
        room.flat[:: len(room) + 1] += lam
        lower, failed = lapack.dpotrf(room.T, lower=True, clean=False, overwrite_a=True)
        return None if failed else _Factor(equations, lam, lower)

    def solve(self, right: Matrix) -> Matrix:
        if right.shape[1] == 1:
            return self._inverse_times(right[:, 0])[:, None]
        return np.asarray(lapack.dpotrs(self.lower, right, lower=True)[0])

    def is_accurate(self) -> bool:
        """Judged by the cheapest bound on the condition number that settles it."""
        matrix, most = self.equations.matrix, self.equations.most_condition
        if matrix.trace() + self.lam <= most * self.lam:
            return True
        largest = largest_eigenvalue(partial(blas.dsymv, 1.0, matrix.T), len(matrix)) + self.lam
        return largest <= most * self.lam or (
            largest * largest_eigenvalue(self._inverse_times, len(matrix)) <= most
        )

    def df(self) -> float:
        """tr G(G + λI)⁻¹. It uses the factor up."""
        removed = self.equations.removed
        apart = sum(each @ self._inverse_times(each) for each in removed.T)
        inverse = lapack.dtrtri(self.lower, lower=True, overwrite_c=True)[0]
        trace = lapack.dlantr("F", inverse, uplo="L") ** 2 - apart
        return float(len(inverse) - removed.shape[1] - self.lam * trace)

    def _inverse_times(self, vector: Vector) -> Vector:
        half = blas.dtrsv(self.lower, vector, lower=True)
        return np.asarray(blas.dtrsv(self.lower, half, lower=True, trans=True))
