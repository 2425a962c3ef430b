"""Any route, under a loss whose every step needs the rows again."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, is_sparse
from shrinkage.design import passes
from shrinkage.design.folds import Folds
from shrinkage.design.matrices.stores import Store
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.objective import Objective
from shrinkage.design.routes.base import Design, swept
from shrinkage.design.routes.wide import WideDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates, risk_sets
from shrinkage.design.sweeps.fences import Fences
from shrinkage.design.sweeps.jobs import Sweep
from shrinkage.design.sweeps.risk_sets import RiskSets
from shrinkage.design.sweeps.rows import Rows
from shrinkage.errors import DataError
from shrinkage.losses.ranks import centre_and_spread
from shrinkage.model.coefficients import Coefficients
from shrinkage.runtime import memory
from shrinkage.runtime.devices import Device, is_on_device
from shrinkage.runtime.once import once
from shrinkage.runtime.placed import fetched
from shrinkage.table.batch import Batch
from shrinkage.table.matrices import role_name

MOST_SETS = 8  # that are kept sorted


class FamilyDesign(Design):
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
        return 300.0 * self.entries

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
    def fits_single(self) -> bool:
        """Whether y and the weights leave float32 enough range for the sums of a sweep."""
        margins = self.margins
        of_y = margins.mean[margins.width :]
        if self.loss.robust:
            of_y = np.array([self.unit**2, max(np.abs(of_y - self.origin)[0], self.unit)])
        sizes = np.append(of_y, margins.weight / margins.rows)
        return bool(np.all((sizes > 1e-9) & (sizes < 1e9)))

    def expect_columns(self, scaling: Scaling) -> None:
        self.squared.expect_columns(scaling)

    def problem(self, train: Mask, scaling: Scaling) -> Problem:
        return Objective(self.squared.problem(train, scaling), self, train)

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
        chosen: Mask = cells[self._cells]
        return chosen

    def held_rows(self, coordinates: Coordinates, cells: Mask, scaling: Scaling) -> Rows:
        assert self.held is not None
        chosen, store, terms = self.chosen(cells), self.store(scaling), coordinates.terms
        stored = None
        if store is not None and (coordinates.basis is None or is_sparse(store.X)):
            X = fetched(store.columns(terms))
            X = X[chosen] if is_sparse(X) else X.T.compress(chosen, axis=1).T  # still by columns
            stored = X, store.shift[terms]
        return coordinates.rows(self.loss, self.held[chosen], stored=stored, sets=self.sets(cells))

    def sets(self, cells: Mask) -> RiskSets | None:
        return None

    def _cells_of(self, held: Batch) -> Index:
        return self._cells

    @once
    def _cells(self) -> Index:
        assert self.held is not None
        return self.sample.cells if self.held is self.sample.batch else self.folds.label(self.held)

    @once
    def _fences(self) -> Fences | None:
        return Fences.of(self.sample.batch, self.margins.binary[: self.margins.width], self.spread)

    @once
    def _centred(self) -> Coordinates:
        return Coordinates.standard(self.margins, True, self.origin, self.unit)

    @once
    def _uncentred(self) -> Coordinates:
        return Coordinates.standard(self.margins, False, unit=self.unit)


class SurvivalDesign(FamilyDesign):
    """Risk sets do not add over cells, so each job gets all of a training set's rows at once."""

    def __init__(self, squared: Design) -> None:
        super().__init__(squared)
        self._sets: dict[bytes, RiskSets] = {}
        if not self.margins.mean[-1] > 0:
            raise DataError(
                "No row has an event: the last column of ", role_name("y", False), " is all 0."
            )
        what = f"The risk sets of {self.margins.rows:,} rows"
        memory.require(self._swept, what, "Use a sample of the rows, or fewer columns.")

    @property
    def room(self) -> float:
        return super().room + self._swept

    @property
    def _swept(self) -> float:
        """A sweep holds all the rows at once, with η and the residual in every lane."""
        tall = self.margins.rows > self.margins.width and not is_on_device(self.sample.batch.X)
        return (2 * self.entries + 250 * (self.margins.rows + len(self.sample.cells))) * tall

    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        assert isinstance(problem, Objective)
        coordinates, B = swept(problem.units, path)
        return self.added(coordinates, B, problem.train, test)[:, None]

    def added(self, coordinates: Coordinates, B: Array, train: Mask, test: Mask) -> Vector:
        """What the test rows add to the training rows' loss (Verweij and van Houwelingen, 1993)."""
        job = partial(jobs.deviances, B)
        (total,) = self.total_of(job, coordinates, train | test)
        if (rest := train & ~test).any():
            total -= self.total_of(job, coordinates, rest)[0]
        return np.asarray(total)

    def total_of(
        self, job: Callable[..., tuple[Any, ...]], coordinates: Coordinates, cells: Mask, **how: Any
    ) -> tuple[Any, ...]:
        assert self.held is not None
        batch, kind = self.held[self.chosen(cells)], how.get("kind", np.float64)
        with np.errstate(over="ignore", invalid="ignore"):
            rows = coordinates.rows(
                self.loss, batch, kind, None, self.sets(cells), Device.of(batch.X)
            )
            parts: tuple[Any, ...] = fetched(job(rows))
        return parts

    def sets(self, cells: Mask) -> RiskSets:
        assert self.held is not None
        if (found := self._sets.get(key := cells.tobytes())) is None:
            found = risk_sets(self.loss, self.held[self.chosen(cells)])
            self._sets = dict([*self._sets.items()][-MOST_SETS:]) | {key: found}
        return found


def swept_design(design: Design) -> FamilyDesign:
    """Squared error needs one too, for what its summaries cannot tell."""
    if isinstance(design, FamilyDesign):
        return design
    return (FamilyDesign if design.source.target.loss.additive else SurvivalDesign)(design)
