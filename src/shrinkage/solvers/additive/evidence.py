"""Each table's prior variances, as the evidence would have them.

A direction is taken to be seen once, apart from the rest: its score u has mean 0 and variance
i + i²v, where i is its information and v its prior variance. The updates are MacKay's, so they
settle where `solvers/ridge/block_evidence.py` would on uncorrelated directions. That one factors
the whole Gram matrix at each step, which for forty pairs would have 16,000 rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from shrinkage.arrays import Array, Mask, Matrix, Vector, ratio

STEPS = 3
FASTEST = 10  # the most by which a variance is multiplied or divided in one round
LEAST_DF, FIRST_DF = 0.1, 3.0
SPARE_DF = 12  # for all the parts together to start from
MANY = 10  # tables


@dataclass(frozen=True, eq=False)
class Evidence:
    parts: Array  # (tables, parts, directions)
    scores: Array  # (outputs, tables, directions)
    information: Array

    def _by_part(self, values: Array) -> Matrix:
        return np.asarray(self.parts @ values.sum(axis=0)[:, :, None])[:, :, 0]

    def updated(self, sizes: Matrix, of_pairs: bool, rows: int) -> Matrix:
        """Each part's factor. A faint part is drawn towards the same part of the other tables."""
        unit = ratio(len(self.scores), self._by_part(self.information))  # gives one df or so
        low, high = sizes / FASTEST, np.maximum(sizes, FIRST_DF * unit) * FASTEST
        # A part starts from a little, unless it stands out, or the faint ones do together.
        clear = self._by_part(self.scores**2) * unit > len(self.scores) * 2 * np.log(
            np.e * unit.size
        )
        least = min(LEAST_DF, min(SPARE_DF, rows / 20) / unit.size)
        sizes = np.maximum(sizes, unit * np.where(clear, 1, least))
        if not (of_pairs or low.any()):
            sizes = np.maximum(sizes, self.shared(~clear) * (unit > 0))
        for _ in range(STEPS):
            left = 1 / (1 + self.information * variances(self.parts, sizes))
            squares = sizes * (sizes * self._by_part((self.scores * left) ** 2))
            df, held = sizes * self._by_part(self.information * left), sizes > 0
            if of_pairs:  # most have no rough part, and they should not smooth the few that do
                usual, weight = ratio((squares / (df + 1)).sum(0), (df / (df + 1)).sum(0)), 1
            else:
                logs = np.log(sizes, where=held, out=np.zeros_like(sizes))
                usual, weight = np.exp(ratio(logs.sum(axis=0), held.sum(axis=0))), 2
            sizes = ((squares + weight * usual * held) / (df + weight)).clip(low, high)
        return np.asarray(sizes)

    def shared(self, chosen: Mask) -> Vector:
        """For each part, a factor that the `chosen` tables surely have between them; or else 0."""
        unit = self.information.max() or 1.0
        excess = (self._by_part(self.scores**2 - self.information) / unit * chosen).sum(axis=0)
        weights = self.parts * (self.information / unit)[:, :, None]
        squares = ((weights**2).sum(axis=(0, 3)) * chosen).sum(axis=0)
        is_sure = (excess > 3 * np.sqrt(2 * squares)) & (
            (weights.any(axis=(0, 3)) & chosen).sum(0) >= MANY
        )
        return np.asarray(ratio(excess * is_sure, squares * unit))

    def gains(self, sizes: Matrix) -> Vector:
        """The log of each table's Bayes factor, against having none."""
        prior = variances(self.parts, sizes)
        seen = self.information * prior
        return np.asarray((self.scores**2 * prior / (1 + seen) - np.log1p(seen)).sum((0, 2)) / 2)

    def log_pvalues(self) -> Vector:
        """Of the score test that a table's variance is 0, in its likeliest part."""
        weights = (
            self.parts * (self.information / (unit := self.information.max() or 1.0))[:, :, None]
        )
        squares = weights * weights
        mean, second, third = (x.sum(axis=(0, 3)) for x in (weights, squares, squares * weights))
        # A sum of squares is matched to a χ² in three moments, and its cube root is about normal.
        df = ratio(second**3, third**2, 1.0)
        matched = df + (self._by_part(self.scores**2) / unit - mean) * ratio(second, third)
        z = (np.cbrt(matched / df) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))
        return np.asarray(log_ndtr(-z.max(axis=1)))


def variances(parts: Array, sizes: Matrix) -> Matrix:
    """(tables, directions)."""
    return np.asarray(sizes[:, None] @ parts)[:, 0]
