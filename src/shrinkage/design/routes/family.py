"""Any route, under a loss that is not quadratic."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import Mask, Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design, swept
from shrinkage.design.routes.objective import Objective
from shrinkage.design.routes.swept import SweptDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates, risk_sets
from shrinkage.design.sweeps.risk_sets import RiskSets
from shrinkage.design.sweeps.rows import Rows
from shrinkage.errors import DataError
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.runtime import memory
from shrinkage.runtime.device_array import fetched
from shrinkage.runtime.devices import Device, is_on_device
from shrinkage.table.cells.matrices import role_name

MOST_SETS = 16  # that are kept sorted


class FamilyDesign(SweptDesign):
    def problem(self, train: Mask, scaling: Scaling) -> Problem:
        return Objective(self.squared.problem(train, scaling), self, train)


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
        coordinates, B = swept(problem.units, path)
        return np.asarray(self.total_of(partial(jobs.deviances, B), coordinates, test)[0])[:, None]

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

    def _blocks(self, coordinates: Coordinates, cells: Mask, kind: type) -> list[Rows]:
        assert self.held is not None
        batch = self.held[chosen := self.chosen(cells)]
        rows = coordinates.rows(self.loss, batch, kind, None, self.sets(cells), Device.of(batch.X))
        return [replace(rows, cells=self.held_cells[chosen])]

    def by_cell(self, coordinates: Coordinates, kind: type) -> Rows | None:
        """Risk sets keep their own order."""
        return self._blocks(coordinates, self.everything, kind)[0]

    def sets_within(self, cells: Mask) -> RiskSets:
        """Those of all the rows, in which only these cells' have weight."""
        assert self.held is not None
        if (found := self._sets.get(key := b"within" + cells.tobytes())) is None:
            weights = (self.held.row_weights * self.chosen(cells))[self.chosen(self.everything)]
            found = self._remember(key, self.sets(self.everything).weighted(weights[:, None]))
        return found

    def _remember(self, key: bytes, sets: RiskSets) -> RiskSets:
        self._sets = dict([*self._sets.items()][-MOST_SETS:]) | {key: sets}
        return sets

    def sets(self, cells: Mask) -> RiskSets:
        assert self.held is not None
        if (found := self._sets.get(key := cells.tobytes())) is None:
            found = self._remember(key, risk_sets(self.loss, self.held[self.chosen(cells)]))
        return found


def swept_design(design: Design) -> SweptDesign:
    """Squared error needs one too, for what its summaries cannot tell."""
    if isinstance(design, SweptDesign):
        return design
    return (FamilyDesign if design.source.target.loss.additive else SurvivalDesign)(design)
