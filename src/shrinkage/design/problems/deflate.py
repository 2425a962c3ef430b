"""Eigenpairs without the directions that are known to be null, which makes the matrix smaller.

The levels of text columns leave many. What is null on all the rows is so on each training set.
"""

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.design.problems import decompose

LEAST_KEPT = 1e-2  # of a direction's squares: what is left of a shorter one is mostly rounding


def orthonormal(directions: Matrix) -> Matrix:
    """A basis of what is left of orthonormal columns, once their rows are cut or rescaled."""
    squares, turn = np.linalg.eigh(directions.T @ directions)
    kept = squares > LEAST_KEPT * squares.max(initial=1)
    basis: Matrix = directions @ (turn[:, kept] / np.sqrt(squares[kept]))
    return basis


def eigenpairs(gram: Matrix, null: Matrix) -> tuple[Vector, Matrix]:
    """Those that are clear of some orthonormal null directions.

    A reflection swaps the null directions with the first axes. They are first turned so that their
    top square is symmetric and negative, which keeps it from cancelling.
    """
    k = null.shape[1]
    if not k:
        return decompose.eigenpairs(gram)
    left, _, right = np.linalg.svd(null[:k])
    normals = null @ -(left @ right).T
    normals[:k] -= np.eye(k)
    shares = np.linalg.solve(-normals[:k], normals[k:].T)
    edge = gram[:k, k:] + gram[:k, :k] @ shares / 2
    reduced = np.vstack([edge, shares]).T @ np.vstack([shares, edge])
    reduced += gram[k:, k:]
    values, mix = decompose.eigenpairs(reduced)
    vectors = normals @ -(shares @ mix)
    vectors[k:] += mix
    return values, vectors
