"""The coordinates that a solver moves in: an intercept, then terms or directions of unit spread.

They are fixed by all the rows and the user's weights. Working weights never rescale a column, which
would change the penalty.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from shrinkage.arrays import (
    BLOCK_NUMBERS,
    AnyMatrix,
    Array,
    Index,
    Matrix,
    Vector,
    column_squares,
    is_sparse,
    ratio,
    read_only,
    spans,
)
from shrinkage.design.summaries.centring import repeated, with_data
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.sweeps.fences import Fences
from shrinkage.design.sweeps.risk_rows import RiskRows
from shrinkage.design.sweeps.risk_sets import RiskSets
from shrinkage.design.sweeps.rotated_rows import RotatedRows
from shrinkage.design.sweeps.rows import Far, Rows, as_kind
from shrinkage.losses.base import Loss
from shrinkage.losses.cox import Cox
from shrinkage.losses.squared import Squared
from shrinkage.runtime.devices import HOST, Device, is_on_device
from shrinkage.runtime.jit import kernel
from shrinkage.runtime.threads import parallel_map
from shrinkage.table.encoding.batch import Batch

WORTH_A_KERNEL = 50_000  # entries
OFF_CENTRE = 8  # deviations: a sparse column further from 0 is nearly full, and is shifted outright


@dataclass(frozen=True, eq=False)
class Coordinates:
    """z = (x − centre)·scale for each term. With a basis, the coordinates are z·basis.

    Solvers take a step of 1 to be long. So where η is in y's own units, the intercept is
    origin + unit·B₀, and `scale` holds the unit too.
    """

    terms: Index
    centre: Vector
    scale: Vector
    basis: Matrix | None = None
    origin: Any = 0.0  # one number, or one for each response
    unit: float = 1.0
    fences: Fences | None = None  # of the terms, for rows that are held out
    rotates: bool = False  # sparse rows may stay so, and the basis is applied to what they give

    @classmethod
    def standard(
        cls, margins: Margins, centred: bool, origin: Any = 0.0, unit: float = 1.0
    ) -> Self:
        """Of all the terms."""
        terms = np.arange(margins.width)
        norms = np.sqrt(margins.squares[terms].clip(0)) if centred else margins.raw_norms
        scale = unit * ratio(np.sqrt(margins.weight), norms, otherwise=1.0)
        return cls(terms, margins.mean[terms] * centred, scale, origin=origin, unit=unit)

    def among(self, places: Index) -> Self:
        """Some of its terms."""
        return replace(
            self, terms=self.terms[places], centre=self.centre[places], scale=self.scale[places]
        )

    def is_among(self, every: Self) -> bool:
        """Whether `among` could have made these from those of all the terms."""
        own = self.centre, self.scale, self.origin, self.unit
        theirs = every.centre[self.terms], every.scale[self.terms], every.origin, every.unit
        is_rising = bool((np.diff(self.terms) > 0).all())
        return self.basis is None and is_rising and all(map(np.array_equal, own, theirs))

    def __len__(self) -> int:
        return 1 + (len(self.terms) if self.basis is None else self.basis.shape[1])

    def slopes(self, B: Array) -> Array:
        """β of each term, from B."""
        along = B[1:] if self.basis is None else np.asarray(np.tensordot(self.basis, B[1:], 1))
        beta: Array = along * self.scale[:, None, None]
        return beta

    def rows(
        self,
        loss: Loss,
        batch: Batch,
        kind: type = np.float64,
        stored: tuple[AnyMatrix, Vector] | None = None,
        sets: RiskSets | None = None,
        device: Device = HOST,
        by_columns: bool = False,
    ) -> Rows:
        """`stored` is a new matrix of the terms' columns, and what was already taken from each.

        `sets` are the batch's risk sets, where they are known already.
        """
        made: Callable[..., Rows] = Rows
        inputs = None
        if device is not HOST:
            Z, shift = self._on_device(batch, kind), None
        elif self.rotates and is_sparse(batch.X) and stored is None:
            Z, basis = self._rotated(batch)
            made, shift, kind = partial(RotatedRows, basis=basis), None, np.float64
        elif self.basis is not None and is_on_device(batch.X):  # the scores are the fewer
            Z, shift = np.asarray(self._on_device(batch, kind)), None
        elif self.basis is None and by_columns and stored is None and not is_sparse(batch.X):
            Z, shift = self._by_columns(batch, kind), None
        elif self.basis is None:
            if stored is None and is_sparse(batch.X):
                stored = (inputs := batch.inputs(self.terms)), np.zeros(1)
            Z, shift = self._standardised(batch, kind, stored)
        else:
            whole = stored is not None or not len(batch)
            blocks = [batch] if whole else batch.blocks(terms=len(self.terms), numbers=2**22)
            Z, shift = np.vstack([self._scores(block, stored) for block in blocks]), None
        if device is HOST:
            y, weights, offset = batch.responses, batch.row_weights, batch.offsets
        else:
            y, weights = batch.on_device("Y"), batch.on_device("weights")
            offset = None if batch.offset is None else batch.on_device("offset")
        if self.unit != 1:
            Z *= self.unit
        if np.any(self.origin):
            y -= self.origin
        if not loss.additive:
            made = partial(RiskRows, sets=sets or risk_sets(loss, batch))
        return made(
            loss,
            as_kind(Z, kind),
            shift,
            y[:, :, None].astype(kind, copy=False),
            weights[:, None, None].astype(kind, copy=False),
            None if offset is None else offset[:, None, None].astype(kind, copy=False),
            self.unit,
            self.far(loss, batch, inputs),
        )

    def far(self, loss: Loss, batch: Batch, inputs: AnyMatrix | None = None) -> Far | None:
        if self.fences is None or not (found := self.fences.moved_in(batch, self.terms, inputs)):
            return None
        own = replace(self, terms=np.arange(len(self.terms)), fences=None, rotates=False)
        moved_in = own.rows(loss if loss.additive else Squared(), found[1])
        return Far(found[0], moved_in, self.fences.reach)

    def _by_columns(self, batch: Batch, kind: type) -> Matrix:
        Z: Matrix = np.empty((len(batch), len(self)), kind, "F")

        def fill(run: slice) -> None:
            Z[run] = self._standardised(batch[run], kind, None)[0]

        runs = spans(len(batch), len(self), max(BLOCK_NUMBERS // 4, 32 * len(self)))
        parallel_map(fill, list(runs), 4.0 * Z.size)
        return Z

    def _scores(self, batch: Batch, stored: tuple[AnyMatrix, Vector] | None) -> Matrix:
        Z, shift = self._standardised(batch, np.float64, stored)
        scores = Z[:, 1:] @ self.basis - (0 if shift is None else shift[1:] @ self.basis)
        return np.column_stack([np.ones(len(scores)), scores])

    def _rotated(self, batch: Batch) -> tuple[AnyMatrix, Matrix]:
        """The terms, each in the units that the basis gives it; and what rotates them."""
        assert self.basis is not None
        sizes = np.sqrt(column_squares(self.basis.T)) + 1e-100
        Z, shift = _sparse(batch.inputs(self.terms), self.centre, self.scale / self.unit * sizes)
        basis = np.zeros((1 + len(sizes), len(self)))
        basis[0, 0], basis[1:, 1:] = 1, self.basis / sizes[:, None]
        basis[0] -= shift @ basis
        return Z, basis

    def _on_device(self, batch: Batch, kind: type) -> AnyMatrix:
        X = batch.device_inputs(self.terms)
        X -= self.centre
        X *= self.scale / self.unit
        X = (X if self.basis is None else X @ self.basis).astype(kind, copy=False)
        return np.hstack([batch.device.ones((len(X), 1), kind), X])

    def _standardised(
        self, batch: Batch, kind: type, stored: tuple[AnyMatrix, Vector] | None
    ) -> tuple[AnyMatrix, Vector | None]:
        shape, X, scale = (len(batch), 1 + len(self.terms)), batch.X, self.scale / self.unit
        by_rows = isinstance(X, np.ndarray) and X.flags.c_contiguous and X.dtype == np.float64
        if stored is None and by_rows and shape[0] * shape[1] > WORTH_A_KERNEL:
            Z: Matrix = np.empty(shape, kind)
            places = (
                read_only(np.ascontiguousarray(batch.rows, np.int64)),
                np.array(self.terms, np.int64),
            )
            _gather(read_only(X), *places, np.array([self.centre, scale]), Z)
            return Z, None
        X, taken = stored or (batch.inputs(self.terms), 0.0)
        if is_sparse(X):
            return _sparse(X, self.centre - taken, scale)
        Z = np.empty(shape, kind, "C" if X.flags.c_contiguous else "F")
        X -= self.centre - taken
        Z[:, 0] = 1
        np.multiply(X, scale, out=Z[:, 1:], casting="same_kind")
        return Z, None


def risk_sets(loss: Loss, batch: Batch) -> RiskSets:
    assert batch.spells is not None
    return RiskSets(batch.spells[batch.rows], batch.row_weights, efron=loss == Cox())


@kernel
def _gather(X: Matrix, rows: Index, terms: Index, units: Matrix, Z: Matrix) -> None:
    """One pass in place of NumPy's three."""
    centre, scale = units[0], units[1]
    for i in range(len(rows)):
        source, target = X[rows[i]], Z[i, 1:]
        Z[i, 0] = 1
        if len(terms) == len(source):
            for j in range(len(terms)):
                target[j] = (source[j] - centre[j]) * scale[j]
        else:
            for j in range(len(terms)):
                target[j] = (source[np.uint64(terms[j])] - centre[j]) * scale[j]


def _sparse(X: Any, centre: Vector, scale: Vector) -> tuple[Any, Any]:
    """By rows or by columns, as X is."""
    from scipy.sparse import hstack

    ones = type(X)(repeated(np.ones(1), X.shape[0]))
    far = np.where(np.abs(centre) * scale > OFF_CENTRE, centre, 0)
    if far.any():
        X = X - repeated(far, X.shape[0])
    scales = scale.take(X.indices) if X.format == "csr" else np.repeat(scale, np.diff(X.indptr))
    Z = hstack([ones, with_data(X, X.data * scales)], format=X.format)
    return Z, np.append(0, (centre - far) * scale)
