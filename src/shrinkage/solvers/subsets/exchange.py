"""Good subsets with no proof: exchange a column for one outside, while that lowers the RSS.

It works on cross-products, which only steer. Columns that they cannot tell apart are left alone.
"""

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector, column_squares
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.subsets.candidates import Candidates

MOST_COLUMNS = 40  # in a subset; the cost grows with their cube, and the gain fades
SPANNED = 1e-5  # the share of a column's squares under which it is all but in the subset's span
TIED = 1e-6
LEAST_GAIN = 1e-8  # of the total sum of squares


def exchanged(candidates: Candidates, response: int, lists: Array, rss: Vector) -> Vector:
    """Improve in place the subset of each size, which starts that row of `lists`.

    Given their RSS, it returns one that each new subset is sure to be within.
    """
    first = [group for group in lists[-1, :MOST_COLUMNS].tolist() if group >= 0]
    subsets, rss = _Exchange(candidates, response, first), rss.copy()
    for size in range(2, len(lists)):
        own, smaller = (
            [group for group in lists[each, :each].tolist() if group >= 0]
            for each in (size, size - 1)
        )
        starts = [smaller] if set(smaller) <= set(own) else [smaller, own]
        options = [subsets.improved(start, size) for start in starts if size <= MOST_COLUMNS]
        for groups, found in [(smaller, rss[size - 1]), *options]:
            if found < rss[size] - subsets.least_gain:
                lists[size], rss[size] = -1, found
                lists[size, : len(groups)] = groups
    return rss


class _Exchange:
    """On G scaled to a unit diagonal. A group of several columns stays where it is, in or out."""

    def __init__(self, candidates: Candidates, response: int, likely: list[int]) -> None:
        """The rows of G for the `likely` groups are fetched in one go."""
        self._candidates, problem = candidates, candidates.problem
        self._norms = np.sqrt(problem.diagonal[problem.live])
        self._cross = problem.cross[problem.live, response] / self._norms
        self._total = float(problem.total[response])
        widths = np.diff(candidates.starts)
        self._groups = np.repeat(np.arange(len(widths)), widths)  # of each column
        self._grouped = widths[self._groups] > 1
        self._rows = np.empty((0, len(self._norms)))  # of G, for each column met, and spare ones
        self._places: dict[int, int] = {}  # of those columns' rows
        self._reach = np.zeros(len(self._norms))  # the norm of each column of the rows
        self.least_gain = LEAST_GAIN * self._total
        if likely:
            self._places_of(candidates.columns_of(likely)[:MOST_COLUMNS])

    def improved(self, groups: list[int], size: int) -> tuple[list[int], float]:
        """Filled up to `size` and exchanged, and a bound on its RSS: infinite, if in doubt."""
        groups = groups.copy()
        while groups and len(columns := self._candidates.columns_of(groups)) <= MOST_COLUMNS:
            checkpoint()
            places = self._places_of(columns)
            values, vectors = np.linalg.eigh(self._rows[places[:, None], columns])
            if values[0] < SPANNED:
                break
            full = len(groups) == size
            rivals, gains, rss = self._gains(columns, places, values, vectors, full)
            if (best := gains.max(initial=0.0)) <= self.least_gain:
                return groups, rss + self.least_gain
            # Copies of a column tie but for rounding, which must not decide between them.
            leaving, joining = divmod(int(np.argmax(gains >= best * (1 - TIED))), len(rivals))
            if full:
                groups.remove(self._groups[columns[leaving]])
            groups.append(int(self._groups[rivals[joining]]))
        return groups, np.inf

    def _gains(
        self, columns: Index, places: Index, values: Vector, vectors: Matrix, full: bool
    ) -> tuple[Index, Matrix, float]:
        """The columns that may help, and their gains: in a full subset, in place of each member.

        Also the subset's own RSS. The eigenpairs are those of its G.
        """
        half = vectors / np.sqrt(values)  # times its transpose, the inverse
        theta, spread = half @ (half.T @ self._cross[columns]), np.zeros(len(self._places))
        spread[places] = theta
        gradient = self._cross - spread @ self._rows[: len(spread)]
        gradient[self._grouped] = gradient[columns] = 0
        rss = self._total - float(theta @ self._cross[columns])
        # A member that leaves gives its own direction back to the residual and to each column.
        lengths = np.sqrt(column_squares(half.T))[:, None]
        lost, sizes = theta[:, None] / lengths, np.abs(gradient)
        # With a share s of it in the span, a column makes up for no loss above |gradient|/(1 − √s).
        bar = np.abs(lost).min() if full else (1 - TIED) * sizes.max()
        rivals = np.flatnonzero(sizes > np.maximum(bar * (1 - self._reach / np.sqrt(values[0])), 0))
        along = half.T @ self._rows[: len(spread)].take(rivals, axis=1)[places]
        left, gradient = 1 - column_squares(along), gradient[rivals]
        if not full:
            return rivals, gradient[None] ** 2 / np.maximum(left, SPANNED), rss
        returned = (half / lengths) @ along
        gains = (gradient + lost * returned) ** 2 / np.maximum(left + returned**2, SPANNED)
        gains -= np.where(self._grouped[columns, None], np.inf, lost**2)
        return rivals, gains, rss

    def _places_of(self, columns: Index) -> Index:
        problem, held = self._candidates.problem, len(self._places)
        if new := [column for column in columns.tolist() if column not in self._places]:
            if held + len(new) > len(self._rows):
                self._rows = np.pad(self._rows, ((0, len(new) + held // 2 + 8), (0, 0)))
            block = problem.block(problem.live[new], problem.live)
            rows = self._rows[held : held + len(new)] = block / self._norms[new, None] / self._norms
            self._reach = np.sqrt(self._reach**2 + column_squares(rows))
            self._places.update((column, held + place) for place, column in enumerate(new))
        return np.array([self._places[column] for column in columns.tolist()])
