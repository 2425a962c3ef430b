"""Good subsets with no proof: exchange a column for one outside, while that lowers the RSS.

It works on cross-products, which only steer. Columns that they cannot tell apart are left alone.
"""

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector, column_squares
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.subsets.candidates import Candidates

MOST_COLUMNS = 40  # in a subset; the cost grows with their cube, and the gain fades
SPANNED = 1e-5  # the share of a column's squares under which it is all but in the subset's span
LEAST_GAIN = 1e-8  # of the total sum of squares


def exchanged(candidates: Candidates, response: int, lists: Array, rss: Vector) -> Vector:
    """Improve in place the subset of each size, which starts that row of `lists`.

    Given their RSS, it returns one that each new subset is sure to be within.
    """
    subsets, rss = _Exchange(candidates, response), rss.copy()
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

    def __init__(self, candidates: Candidates, response: int) -> None:
        self._candidates, problem = candidates, candidates.problem
        self._norms = np.sqrt(problem.diagonal[problem.live])
        self._cross = problem.cross[problem.live, response] / self._norms
        self._total = float(problem.total[response])
        widths = np.diff(candidates.starts)
        self._groups = np.repeat(np.arange(len(widths)), widths)  # of each column
        self._grouped = widths[self._groups] > 1
        self._rows: dict[int, Vector] = {}  # of G, for each column met
        self.least_gain = LEAST_GAIN * self._total

    def improved(self, groups: list[int], size: int) -> tuple[list[int], float]:
        """Filled up to `size` and exchanged, and a bound on its RSS: infinite, if in doubt."""
        groups = groups.copy()
        while groups and len(columns := self._candidates.columns_of(groups)) <= MOST_COLUMNS:
            checkpoint()
            rows = self._rows_of(columns)
            values, vectors = np.linalg.eigh(rows[:, columns])
            if values[0] < SPANNED:
                break
            full = len(groups) == size
            gains, rss = self._gains(columns, rows, vectors / np.sqrt(values), full)
            if (best := gains.max()) <= self.least_gain:
                return groups, rss + self.least_gain
            # Copies of a column tie but for rounding, which must not decide between them.
            leaving, joining = divmod(int(np.argmax(gains >= best * (1 - 1e-6))), rows.shape[1])
            if full:
                groups.remove(self._groups[columns[leaving]])
            groups.append(int(self._groups[joining]))
        return groups, np.inf

    def _gains(
        self, columns: Index, rows: Matrix, half: Matrix, full: bool
    ) -> tuple[Matrix, float]:
        """Of each column, in a full subset in place of each member. Also the subset's own RSS.

        `half` times its transpose is the inverse of the subset's G.
        """
        along, theta = half.T @ rows, half @ (half.T @ self._cross[columns])
        left, gradient = 1 - column_squares(along), self._cross - theta @ rows
        left[self._grouped] = left[columns] = np.inf
        rss = self._total - float(theta @ self._cross[columns])
        if not full:
            return gradient[None] ** 2 / np.maximum(left, SPANNED), rss
        # A member that leaves gives its own direction back to the residual and to each column.
        lengths = np.sqrt(column_squares(half.T))[:, None]
        returned, lost = (half / lengths) @ along, theta[:, None] / lengths
        gains = (gradient + lost * returned) ** 2 / np.maximum(left + returned**2, SPANNED)
        gains -= np.where(self._grouped[columns, None], np.inf, lost**2)
        return gains, rss

    def _rows_of(self, columns: Index) -> Matrix:
        problem = self._candidates.problem
        if new := [column for column in columns.tolist() if column not in self._rows]:
            block = problem.block(problem.live[new], problem.live)
            self._rows.update(zip(new, block / self._norms[new, None] / self._norms, strict=True))
        return np.array([self._rows[column] for column in columns.tolist()])
