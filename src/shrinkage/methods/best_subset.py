"""Best subset: of all the sets of at most `size` columns, the one with the least RSS."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from shrinkage.arguments import (
    Counts,
)
from shrinkage.arrays import Array
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design
from shrinkage.design.scaling import Scaling
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method, Room, Verdict
from shrinkage.methods.stepwise import Stepwise
from shrinkage.methods.subsets import SubsetMethod, largest_size
from shrinkage.model.parts.results import SubsetResult
from shrinkage.solvers.subsets.exact import MOST_SEARCHED, by_search

EVERY_SIZE = 40  # columns; with more, the automatic grid starts small and grows
FIRST_GRID = 8
SCOUTED = 64  # steps at most, to begin with
COMPARED_NODES = 20_000  # for all the rows; a training set may take five times as many


@dataclass(frozen=True, eq=False)
class BestSubset(SubsetMethod):
    size: Counts = None
    max_nodes: int | None = None

    name = "subset"

    def axes(self) -> tuple[Axis, ...]:
        nodes = self.max_nodes
        if nodes is not None and not (isinstance(nodes, Integral | float) and 0 <= nodes < np.inf):
            raise SettingError(
                Argument("max_nodes"), f" must be a whole number from 0 up, not {nodes!r}."
            )
        return (axis.count("size", self.size),)

    def work(self, design: Design) -> float:
        return design.work + 2.0 ** min(design.margins.width, 40)

    def grid(self, whole: Problem) -> Array:
        few = len(np.unique(whole.scaling.owners[whole.live])) <= EVERY_SIZE
        return np.arange(min(largest_size(whole), EVERY_SIZE if few else FIRST_GRID) + 1)

    def path(self, problem: Problem, grid: Array) -> Fits:
        return by_search(problem, grid, None if self.max_nodes is None else int(self.max_nodes))

    def scout(self, whole: Problem) -> Method | None:
        return None if self.grid(whole)[-1] == largest_size(whole) else _Scout()

    def grid_around(self, whole: Problem, best: Array) -> Array:
        """No longer than it must be, since the largest sizes are the hardest to prove."""
        grid = self.grid(whole)
        while grid[-1] <= best.max() and len(more := self.further(whole, grid, grid[-1:])):
            grid = np.append(grid, more)
        return grid

    def in_folds(self, design: Design, scaling: Scaling, fits: Callable[[], Fits]) -> Method:
        """Nearly all of a search goes on its proof, which is lost already if the whole has none."""
        if self.max_nodes is None and design.margins.width > EVERY_SIZE and fits().cautions:
            return replace(self, max_nodes=0)
        return self

    def describe(self, chosen: Chosen) -> Description:
        sizes = chosen.pick(np.asarray(chosen.fits.extra))
        return Description(SubsetResult(sizes, optimal=not chosen.fits.cautions))

    def suited(self, room: Room) -> Verdict:
        if self._is_quick(room):
            return Verdict(replace(self, max_nodes=5 * COMPARED_NODES))
        return Verdict(
            Stepwise(),
            "Replaced best subset by forward selection: an exact search of these "
            f"{len(room.workspace.source.schema.columns):,} columns in every fold is beyond its "
            "budget.",
        )

    def _is_quick(self, room: Room) -> bool:
        """A node costs more with more terms, but a few columns make few nodes."""
        schema = room.workspace.source.schema
        if len(schema.columns) > EVERY_SIZE or len(schema.terms) > MOST_SEARCHED:
            return False
        nodes = max(COMPARED_NODES * min(1, (EVERY_SIZE / max(len(schema.terms), 1)) ** 2), 2**8)
        design, scaling = self.stage(room.workspace, room.settings)
        whole = design.whole(scaling)
        return not by_search(whole, self.grid(whole), int(nodes)).cautions


class _Scout(Stepwise):
    """Forward selection sees past a first dip in the risk, at far less cost than a search."""

    def grid(self, whole: Problem) -> Array:
        return super().grid(whole)[: min(max(whole.free_rows // 6, FIRST_GRID), SCOUTED) + 1]
