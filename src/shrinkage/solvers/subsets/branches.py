"""What the subset search is given: one triangle, or two small ones either side of a text column."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, column_squares
from shrinkage.solvers.subsets.block_factors import DoubtError
from shrinkage.solvers.subsets.blockwise import Blockwise
from shrinkage.solvers.subsets.candidates import Candidates, Entered, square_of

DAMPING = 1e-8  # of a column of norm 1: above the rounding in a factor of cross-products


@dataclass(frozen=True, eq=False)
class Branch:
    """The subsets that hold the `fixed` groups and any of these others."""

    fixed: list[int]
    groups: Index
    widths: Index
    R: Matrix
    b: Vector
    damped: bool
    rss: float  # of the fixed groups alone

    @property
    def unexplained(self) -> float:
        return self.rss - float(self.b @ self.b)

    @property
    def trust(self) -> float:
        """The share of a cost, worked out from R⁻¹, that is safe to count on."""
        if self.damped:
            return 0.0
        return max(1 - 1e-13 * float(np.linalg.cond(self.R / np.sqrt(column_squares(self.R)))), 0.0)


def whole(candidates: Candidates, start: Entered, response: int) -> Branch:
    R, b, damped = candidates.square
    groups, widths = np.arange(candidates.count), np.diff(candidates.starts)
    return Branch([], groups, widths, R, b[:, response], damped, start.rss[0])


def part(candidates: Candidates, start: Entered, response: int, groups: Index) -> Branch:
    R, b, damped = square_of(candidates.root_of(candidates.columns_of(groups.tolist())))
    widths = np.diff(candidates.starts)[groups]
    return Branch([], groups, widths, R, b[:, response], damped, start.rss[0])


def by_levels(start: Entered, starts: Index) -> list[Branch]:
    """Without the column of many levels, and with it. Neither, if cross-products will not do."""
    if not isinstance(start, Blockwise):
        return []
    entered, groups = start.anew(), np.delete(np.arange(len(starts) - 1), start.widest)
    widths = np.diff(starts)[groups]

    def of_the_rest() -> Branch:
        rows = entered.others_root()
        terms = rows.shape[1] - 1
        if damped := len(rows) < terms:
            rows = np.linalg.qr(np.vstack([rows, DAMPING * np.eye(terms, terms + 1)])).R[:terms]
        sides = rows[:, :-1], rows[:, -1]
        return Branch([*entered.order], groups, widths, *sides, damped, entered.rss[-1])

    try:
        without = of_the_rest()
        entered.enter(entered.widest)
        within = of_the_rest()
        entered.finished_with(groups.tolist())  # which checks the dependent columns on the rows
    except DoubtError:
        return []
    return [without, within]
