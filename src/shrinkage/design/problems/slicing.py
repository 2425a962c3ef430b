"""The largest eigenpairs of ZZᵀ, where most columns of Z lie in a row or two.

Rows that share hardly a column have nearly equal eigenvalues, which Lanczos is very slow to part.
But then σI − ZZᵀ has a sparse factor, and its inverse spreads out those that lie just under σ.
"""

from typing import Any

import numpy as np
from scipy.sparse import eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from shrinkage.arrays import Matrix, Vector, column_squares
from shrinkage.design.problems import costs, lanczos
from shrinkage.design.problems.lanczos import Product, Ritz
from shrinkage.runtime import memory

NEAREST = 1e-7  # of an eigenvalue: a shift any nearer would leave the inverse too few digits
MOST_MISSED = 1e-13  # of the largest eigenvalue, in any pair's equation
SLICE_PRODUCTS = 300


def leading_eigenpairs(
    Z: Any, removed: Matrix, count: int, budget: float
) -> tuple[Vector, Matrix] | None:
    """On the complement of some orthonormal columns. Z is stored by columns."""
    outer, rows = (Z @ Z.T).tocsr(), Z.shape[0]
    product_cost = costs.SCATTERED * outer.nnz

    def times(block: Matrix) -> Matrix:
        return _clear_of(removed, outer @ _clear_of(removed, block))

    # Only the cycles among rows and columns fill a factor.
    joined = rows + np.count_nonzero(np.diff(Z.indptr)) - connected_components(outer)[0]
    cycles = int(min(Z.nnz - joined, rows))
    patience = lanczos.expected_cost(rows, count, product_cost) / 2 + cycles**3 / 8
    if 2 * patience < budget and memory.fits(cycles**2):
        products = patience / lanczos.step_cost(rows, count, product_cost)
        start = lanczos.approached(times, rows, count, products)
        if start and (found := _sliced(outer, removed, times, start)):
            return found
    return lanczos.leading_eigenpairs(times, rows, count, product_cost, budget)


def _sliced(
    outer: Any, removed: Matrix, times: Product, ritz: Ritz
) -> tuple[Vector, Matrix] | None:
    """Each round sets aside what is settled, and puts the shift just above the rest."""
    values, vectors, settled = ritz
    for _ in range(len(values) + 2):
        if settled == len(values):
            missed = np.sqrt(column_squares(times(vectors) - values * vectors).max())
            return (values, vectors) if missed <= MOST_MISSED * values[0] else None
        if values[-1] <= NEAREST * values[0]:
            return None
        aside, top = np.hstack([removed, vectors[:, :settled]]), values[settled]
        above = max((top - values[-1]) / 32, NEAREST * top)
        while not (inverse := _inverse(outer, top + above, aside)):
            above *= 8
        if not (rest := _of_inverse(inverse, top + above, len(aside), len(values) - settled)):
            return None
        values[settled:], vectors[:, settled:] = rest.values, rest.vectors
        settled += rest.settled
    return None


def _of_inverse(inverse: Product, shift: float, rows: int, count: int) -> Ritz | None:
    """After one more product, a miss of ε·σμ² in the inverse's equation is one of ε·σ in ZZᵀ's."""
    found = lanczos.approached(inverse, rows, count, SLICE_PRODUCTS, lambda mu: shift * mu**2)
    return found and Ritz(
        shift - 1 / found.values, np.linalg.qr(inverse(found.vectors))[0], found.settled
    )


def _inverse(outer: Any, shift: float, aside: Matrix) -> Product | None:
    """Of σI − ZZᵀ on the complement of `aside`. None if an eigenvalue there lies above σ."""
    shifted = (shift * eye_array(len(aside)) - outer).tocsc()
    factor = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    border = factor.solve(aside)
    corner = aside.T @ border
    # By Sylvester's law, these count the eigenvalues above σ in all, and among those set aside.
    if np.sum(factor.U.diagonal() < 0) > np.sum(np.linalg.eigvalsh(corner) < 0):
        return None
    border = np.linalg.solve(corner.T, border.T).T

    def solve(block: Matrix) -> Matrix:
        solved = factor.solve(_clear_of(aside, block))
        return _clear_of(aside, solved - np.dot(border, aside.T @ solved))

    return solve


def _clear_of(basis: Matrix, block: Matrix) -> Matrix:
    cleared: Matrix = block - np.dot(basis, basis.T @ block)
    return cleared
