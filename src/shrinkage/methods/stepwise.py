"""Stepwise selection: add the column that helps most, or drop the one that is missed least."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arguments import (
    Counts,
    Direction,
    Numbers,
)
from shrinkage.arrays import Array, Index
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.errors import SettingError
from shrinkage.messages import Argument, Either
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Fits, Room, Verdict
from shrinkage.methods.subsets import SubsetMethod, largest_size
from shrinkage.settings import require_one_of
from shrinkage.solvers.subsets.greedy import by_steps
from shrinkage.solvers.subsets.score_steps import by_scores

WIDE_GRID = 30  # steps, to begin with, where each is dear
TALL_GRID = 200


@dataclass(frozen=True, eq=False)
class Stepwise(SubsetMethod):
    size: Counts = None
    direction: Direction = "forward"
    p_value: Numbers = None

    any_family = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.direction

    def axes(self) -> tuple[Axis, ...]:
        require_one_of("direction", self.direction, ("forward", "backward"))
        if axis.only_one(size=self.size, p_value=self.p_value) == "size":
            return (axis.count("size", self.size),)
        levels = axis.allowance("p_value", self.p_value)
        if levels.values is not None and levels.values.max() > 1:
            raise SettingError(
                Argument("p_value"), f" must lie between 0 and 1, not {self.p_value!r}."
            )
        return (levels,)

    def grid(self, whole: Problem) -> Array:
        wide = len(whole.live) >= whole.free_rows or isinstance(whole, Objective)
        return np.arange(min(largest_size(whole), WIDE_GRID if wide else TALL_GRID) + 1)

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        """A risk that is still falling is rough, so its least need not be at the very end."""
        late = best.max() > grid[-1] * (3 / 4 if isinstance(whole, Objective) else 1 / 2)
        return super().further(whole, grid, np.array([len(grid) - 1]) if late else best)

    def path(self, problem: Problem, grid: Array) -> Fits:
        if self.direction == "backward" and len(problem.live) > problem.free_rows:
            raise SettingError(
                f"Backward selection starts from all {len(problem.live):,} terms, and a training "
                f"set has only {problem.margins.rows:,} rows (samples). Use ",
                Either('direction="forward".', "the method forward."),
            )
        how = self.direction == "backward", self.p_value is not None
        return (
            by_scores(problem, grid, *how)
            if isinstance(problem, Objective)
            else by_steps(problem, grid, *how)
        )

    def suited(self, room: Room) -> Verdict:
        backward = self.direction == "backward"
        return self.unless_too_wide(room, room.inner_rows) if backward else Verdict(self)
