"""Any route's rows, as a loss sweeps them at every step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, is_sparse, spans
from shrinkage.design import passes
from shrinkage.design.folds import Folds
from shrinkage.design.matrices.stores import Store
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design, swept
from shrinkage.design.routes.wide import WideDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.sweeps import jobs, sparse_loops
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.fences import Fences, ends_of
from shrinkage.design.sweeps.jobs import Sweep
from shrinkage.design.sweeps.risk_sets import RiskSets
from shrinkage.design.sweeps.rows import Rows
from shrinkage.errors import DataError
from shrinkage.losses.ranks import centre_and_spread
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.runtime.device_array import fetched
from shrinkage.runtime.devices import HOST, is_on_device
from shrinkage.runtime.once import once
from shrinkage.table.cells.matrices import role_name
from shrinkage.table.encoding.batch import Batch

MOST_COPIED, MOST_ON_DEVICE = 2**22, 2**28  # entries
FEW_STORED = 2**19  # entries of a sparse matrix: with more, only working sets are copied in float64
BLOCK_ROWS, WORTH_THREADS = 20_000, 50_000  # the second in entries
Sweeper = Callable[[jobs.Job, Mask | None, int, int], tuple[Any, ...]]


class SweptDesign(Design):
    """The squared-error design of the same rows gives margins, spectra and products with G."""

    def __init__(self, squared: Design) -> None:
        super().__init__(
            squared.source,
            squared.folds,
            squared.margins,
            squared.rows,
            squared.weights,
            squared.sample,
        )
        self.squared, self.loss = squared, squared.source.target.loss
        if self.loss.logarithmic and not self.margins.mean[-1] > 0:
            raise DataError(role_name("y"), " is 0 in every row, so there is no rate to fit.")
        self.held: Batch | None = self.source.loaded
        if self.held is None and len(self.sample.batch) == self.margins.rows:
            self.held = self.sample.batch  # a short stream need not be read again
        self.rereads = self.held is None
        self.origin, self.spread, self.unit = 0.0, 1.0, 1.0
        if self.loss.robust:
            rows = self.sample.batch
            y = rows.responses[:, 0] - (0 if rows.offset is None else rows.offsets)
            self.origin, self.spread = centre_and_spread(y, rows.row_weights)
            self.unit = self.loss.unit(self.spread)

    @property
    def responses(self) -> int:
        return 1

    @property
    def work(self) -> float:
        """A small table's fits are nearly all Python, so threads would only queue for its lock."""
        size = self.entries * self.sample.batch.Y.shape[1] ** 2 * (1 if self.loss.additive else 10)
        return self.entries * (300.0 if size > WORTH_THREADS else 3.0)

    @property
    def room(self) -> float:
        """A training set's rows may be copied, and every row has several numbers in each lane."""
        copies = 3 if self.margins.width > self.margins.rows else 1  # with a wide ridge's basis
        held = copies * self.entries + 100 * self.margins.rows
        return self.squared.room + (self.held is not None) * held

    @once
    def entries(self) -> float:
        """Of X, without the zeros that it does not store."""
        X = self.sample.batch.X
        return float(self.margins.rows * (X.size / X.shape[0] if is_sparse(X) else X.shape[1]))

    @once
    def inexact_kind(self) -> type:
        """float32, if y and the weights leave it enough range for the sums of a sweep."""
        margins = self.margins
        of_y = margins.mean[margins.width :]
        if self.loss.quadratic:
            of_y = margins.squares[margins.width :] / margins.weight
        elif self.loss.robust:
            of_y = np.array([self.unit**2, max(np.abs(of_y - self.origin)[0], self.unit)])
        sizes = np.append(of_y, margins.weight / margins.rows)
        return np.float32 if np.all((sizes > 1e-9) & (sizes < 1e9)) else np.float64

    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        coordinates, B = swept(problem.units, path)
        (found,) = self.total_of(partial(jobs.deviances, B), coordinates, test, outputs=B[0].size)
        return np.asarray(found).clip(0)[:, None]

    def refolded(self, folds: Folds) -> Design:
        return type(self)(self.squared.refolded(folds))

    def coordinates(self, terms: Index, centred: bool) -> Coordinates:
        return (self._centred if centred else self._uncentred).among(terms)

    def fenced(self, coordinates: Coordinates) -> Coordinates:
        """For held-out rows. Squared error has none, since its summaries could not keep to them."""
        fences = None if self.loss.quadratic else self._fences
        return replace(coordinates, fences=fences and fences.among(coordinates.terms))

    def total_of(
        self, job: Callable[..., tuple[Any, ...]], coordinates: Coordinates, cells: Mask, **how: Any
    ) -> tuple[Any, ...]:
        if self.held is None:
            sweep = Sweep(job, self.loss, coordinates, self.folds.label, cells, **how)
            sums: passes.Sums | None = passes.total(self.source, sweep)
        else:
            sums = Sweep(job, self.loss, coordinates, self._cells_of, cells, **how)(self.held)
        assert sums is not None
        return sums.parts

    def store(self, scaling: Scaling) -> Store | None:
        """Where the route holds the matrix by columns."""
        return self.squared.store(scaling) if isinstance(self.squared, WideDesign) else None

    def chosen(self, cells: Mask) -> Mask:
        """Which of the held rows lie in these cells."""
        chosen: Mask = cells[self.held_cells]
        return chosen

    def held_rows(
        self, coordinates: Coordinates, cells: Mask, scaling: Scaling, kind: type = np.float64
    ) -> Rows:
        """On the host, and stored by columns."""
        assert self.held is not None
        chosen, store, terms = self.chosen(cells), self.store(scaling), coordinates.terms
        batch, stored = self.held[chosen], None
        if store is not None and is_sparse(store.X):
            X = store.X if len(terms) == store.X.shape[1] else store.columns(terms)
            stored = X if chosen.all() else X[chosen], store.shift[terms]
        elif store is not None and coordinates.basis is None and is_on_device(store.X):
            stored = fetched(store.columns(terms)).compress(chosen, axis=0), store.shift[terms]
        rows = coordinates.rows(self.loss, batch, kind, stored, self.sets(cells), by_columns=True)
        return replace(rows, cells=self.held_cells[chosen])

    @property
    def is_small(self) -> bool:
        """Whether copies of the rows take little room."""
        return self.held is not None and self.held.device is HOST and self.entries <= MOST_COPIED

    def may_copy(self, kind: type) -> bool:
        """Whether all the columns may be held again, in a solver's coordinates."""
        X = self.sample.batch.X
        if kind is np.float32 or not is_sparse(X):
            return kind is np.float32 and not is_on_device(X)
        return self.entries <= FEW_STORED or not isinstance(self.squared, WideDesign)

    def back(self, coordinates: Coordinates, cells: Mask, scaling: Scaling, R: Array) -> Array:
        """As `Rows.back`, from the matrix as it is stored."""
        store, chosen, terms = self.store(scaling), self.chosen(cells), coordinates.terms
        assert store is not None
        spread = np.zeros((len(chosen), R[0].size))
        spread[chosen] = R.reshape(len(R), -1)
        if is_sparse(store.X):
            found = sparse_loops.product(store.X.T, spread)[terms]
        else:
            found = np.asarray(store.products(None, spread))[terms]
        sums = spread.sum(axis=0)
        found -= np.outer(coordinates.centre - store.shift[terms], sums)
        found *= coordinates.scale[:, None]
        return np.vstack([coordinates.unit * sums, found]).reshape(-1, *R.shape[1:])

    def sweeper(self, coordinates: Coordinates, cells: Mask, kind: type) -> Sweeper:
        """What adds a job up over these cells, again and again."""
        if (blocks := self._blocks(coordinates, cells, kind)) is not None:
            return jobs.Blocks(blocks).total

        def total(
            job: jobs.Job, members: Mask | None, outputs: int, least_rows: int
        ) -> tuple[Any, ...]:
            how = {
                "outputs": min(outputs, 64),
                "kind": kind,
                "least_rows": max(least_rows, 64),
                "members": members,
            }
            return self.total_of(job, coordinates, cells, **how)

        return total

    def by_cell(self, coordinates: Coordinates, kind: type) -> Rows | None:
        """All the rows, sorted by cell, unless a copy would take much room."""
        if not self._may_keep(min(self.entries, self.margins.rows * len(coordinates))):
            return None
        batch, labels = self._sorted
        if (rows := self._kept(coordinates, kind)) is None:
            rows = coordinates.rows(self.loss, batch, kind, device=batch.device, by_columns=True)
        return replace(rows, cells=labels)

    def _blocks(self, coordinates: Coordinates, cells: Mask, kind: type) -> list[Rows] | None:
        """Sorted by cell. None unless a copy of the rows takes little room."""
        if not self._may_keep(self.entries):
            return None
        batch, labels = self._sorted
        if not (chosen := cells[labels]).all():
            batch, labels = batch[chosen], labels[chosen]
        outputs, device = batch.Y.shape[1], batch.device
        squares = len(coordinates) ** 2  # each block makes a Hessian of its own, and may rotate it
        most = max(BLOCK_ROWS // outputs, squares // (4 if coordinates.rotates else 20))
        most = max(most, device.block(0) // (len(coordinates) + outputs))
        runs = spans(len(batch), 1, -(-len(batch) // -(-len(batch) // most)))
        if chosen.all() and (rows := self._kept(coordinates, kind)) is not None:
            blocks = [rows] if len(batch) <= most else [rows[run] for run in runs]
            return blocks if is_sparse(rows.Z) else [each.by_columns() for each in blocks]
        made = partial(coordinates.rows, self.loss, kind=kind, device=device, by_columns=True)
        return [replace(made(batch[run]), cells=labels[run]) for run in runs]

    def _kept(self, coordinates: Coordinates, kind: type) -> Rows | None:
        """All the rows by cell, if these are most of the usual coordinates, which are made once."""
        terms, width = coordinates.terms, self.margins.width
        if not (self.is_small and 2 * len(terms) > width and coordinates.is_among(self._centred)):
            return None
        rows = self._usual_rows if len(terms) == width else self._usual_rows.among(terms + 1)
        return replace(rows.as_kind(kind), far=coordinates.far(self.loss, self._sorted[0]))

    @once
    def _usual_rows(self) -> Rows:
        batch, labels = self._sorted
        return replace(self._centred.rows(self.loss, batch, by_columns=True), cells=labels)

    def _may_keep(self, entries: float) -> bool:
        if self.held is None or self.held.device is HOST:
            return self.held is not None and entries <= MOST_COPIED
        return is_on_device(self.held.X) and entries <= MOST_ON_DEVICE

    @once
    def _sorted(self) -> tuple[Batch, Index]:
        """The rows by cell, and their cells."""
        assert self.held is not None
        order = self.held_cells.astype(np.min_scalar_type(self.folds.cells)).argsort(kind="stable")
        return self.held[order], self.held_cells[order]

    def sets(self, cells: Mask) -> RiskSets | None:
        return None

    def _cells_of(self, held: Batch) -> Index:
        return self.held_cells

    @once
    def held_cells(self) -> Index:
        assert self.held is not None
        return self.sample.cells if self.held is self.sample.batch else self.folds.label(self.held)

    @property
    def ranges(self) -> Matrix:
        """The least and the largest of each term, in some of the rows."""
        return self._ends[[0, -1]]

    @once
    def _ends(self) -> Matrix:
        return ends_of(self.sample.batch, self.margins.binary[: self.margins.width])

    @once
    def _fences(self) -> Fences | None:
        binary = self.margins.binary[: self.margins.width]
        return Fences.of(self._ends, binary, len(self.sample.batch), self.spread)

    @once
    def _centred(self) -> Coordinates:
        return Coordinates.standard(self.margins, True, self.origin, self.unit)

    @once
    def _uncentred(self) -> Coordinates:
        return Coordinates.standard(self.margins, False, unit=self.unit)
