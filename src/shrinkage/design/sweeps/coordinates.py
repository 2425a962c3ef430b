"""The coordinates that a solver moves in: an intercept, then terms or directions of unit spread."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Matrix, Vector, is_sparse
from shrinkage.design.summaries.centring import with_data
from shrinkage.design.sweeps.rows import Rows
from shrinkage.losses.base import Loss
from shrinkage.table.batch import Batch

OFF_CENTRE = 8  # deviations: a sparse column further from 0 is nearly full, and is shifted outright


@dataclass(frozen=True, eq=False)
class Coordinates:
    """z = (x − centre)·scale for each term. With a basis, the coordinates are z·basis."""

    terms: Index
    centre: Vector
    scale: Vector
    basis: Matrix | None = None

    def __len__(self) -> int:
        return 1 + (len(self.terms) if self.basis is None else self.basis.shape[1])

    def slopes(self, B: Array) -> Array:
        """β of each term, from B."""
        along = B[1:] if self.basis is None else np.tensordot(self.basis, B[1:], 1)
        beta: Array = along * self.scale[:, None, None]
        return beta

    def rows(
        self,
        loss: Loss,
        batch: Batch,
        kind: type = np.float64,
        stored: tuple[AnyMatrix, Vector] | None = None,
    ) -> Rows:
        """`stored` is a new matrix of the terms' columns, and what was already taken from each."""
        X, taken = stored or (batch.inputs(self.terms), 0.0)
        if is_sparse(X):
            Z, shift = _sparse(X, self.centre - taken, self.scale)
            if self.basis is not None:
                Z, shift = _after_ones(Z[:, 1:] @ self.basis - shift[1:] @ self.basis, kind), None
        else:
            X -= self.centre - taken
            X *= self.scale
            Z, shift = _after_ones(X if self.basis is None else X @ self.basis, kind), None
        offset = batch.offsets
        return Rows(
            loss,
            Z.astype(kind, copy=False),
            shift,
            batch.responses[:, :, None].astype(kind, copy=False),
            batch.row_weights[:, None, None].astype(kind, copy=False),
            None if offset is None else offset[:, None, None].astype(kind, copy=False),
        )


def _after_ones(X: Matrix, kind: type) -> Matrix:
    Z: Matrix = np.empty((len(X), X.shape[1] + 1), kind, "C" if X.flags.c_contiguous else "F")
    Z[:, 0], Z[:, 1:] = 1, X
    return Z


def _sparse(X: Any, centre: Vector, scale: Vector) -> tuple[Any, Any]:
    from scipy.sparse import csr_array, hstack

    X, ones = csr_array(X), csr_array(np.ones((X.shape[0], 1)))
    far = np.where(np.abs(centre) * scale > OFF_CENTRE, centre, 0)
    if far.any():
        X = X - ones @ csr_array(far[None])
    Z = hstack([ones, with_data(X, X.data * scale[X.indices])], format="csr")
    return Z, np.append(0, (centre - far) * scale)
