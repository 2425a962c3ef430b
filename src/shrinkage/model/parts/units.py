"""The one place where a method's θ becomes the user's β."""

from dataclasses import dataclass
from math import prod

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Matrix, Vector, is_sparse

FAR = 100  # of a column's scales


@dataclass(frozen=True, eq=False)
class Kept:
    """The unshrunk columns. They are regressed out before a method runs, and solved for after."""

    terms: Index
    on_inputs: Matrix  # (kept, terms): their coefficients for each scaled column
    on_responses: Matrix  # (kept, responses)
    factor: Matrix  # F with F Fᵀ the pseudo-inverse of their Gram matrix

    @property
    def rank(self) -> int:
        return int(self.factor.shape[1])


@dataclass(frozen=True, eq=False)
class Units:
    """How one training set was centred and scaled."""

    centre: Vector
    response_centre: Vector
    multiplier: Vector  # 1/s, and 0 for a term that the method does not see
    kept: Kept | None = None

    def coefficients(self, support: Index, theta: Array) -> tuple[Index, Array]:
        """β and its terms, from θ of shape (support, points, responses)."""
        support, beta = self.directions(support, theta)
        if self.kept is not None:
            beta[np.searchsorted(support, self.kept.terms)] += self.kept.on_responses[:, None]
        return support, beta

    def directions(self, support: Index, theta: Array) -> tuple[Index, Array]:
        """The change in β for a change in θ, whose first axis is the support."""
        scaled = (theta.T * self.multiplier[support]).T
        if self.kept is None:
            return support, scaled
        terms = np.union1d(support, self.kept.terms)
        beta = np.zeros((len(terms), *theta.shape[1:]))
        beta[np.searchsorted(terms, support)] = scaled
        adjustment = np.tensordot(self.kept.on_inputs[:, support], theta, 1)
        beta[np.searchsorted(terms, self.kept.terms)] = -adjustment
        return terms, beta

    def intercepts(self, support: Index, beta: Array) -> Matrix:
        at_centre = self.centre[support] @ beta.reshape(len(beta), prod(beta.shape[1:]))
        intercepts: Matrix = self.response_centre - at_centre.reshape(beta.shape[1:])
        return intercepts

    def standardised(self, X: Matrix) -> Matrix:
        """Rows as the method saw them."""
        rows: Matrix = X - self.centre
        along_kept = self.kept and rows[:, self.kept.terms] @ self.kept.on_inputs
        rows *= self.multiplier
        if along_kept is not None:
            rows -= along_kept
        return rows

    def predictions(self, X: AnyMatrix, support: Index, beta: Array) -> Array:
        """(rows, points, responses), where X holds the support's columns and may be overwritten."""
        flat, shape = beta.reshape(len(beta), prod(beta.shape[1:])), (-1, *beta.shape[1:])
        centre = self.centre[support]
        if is_sparse(X):
            product = _sparse_product(X, centre, np.abs(centre) * self.multiplier[support], flat)
        else:
            X -= centre
            product = X @ flat
        predictions: Array = product.reshape(shape) + self.response_centre
        return predictions


def _sparse_product(X: AnyMatrix, centre: Vector, distances: Vector, beta: Matrix) -> Matrix:
    """(X − centre)·β. A full column far from 0 is centred first, or its digits would cancel."""
    far = np.flatnonzero(distances > FAR)
    if len(far):
        far = far[np.diff(X[:, far].tocsc().indptr) == X.shape[0]]
    if not len(far):
        return np.asarray(X @ beta - centre @ beta)
    near = beta.copy()
    near[far] = 0
    return np.asarray(X @ near - centre @ near + (X[:, far].toarray() - centre[far]) @ beta[far])
