"""Each table's prior variances, as the evidence would have them.

A direction is taken to be seen once, apart from the rest: its score u has mean 0 and variance
i + i²v, where i is its information and v its prior variance. The updates are MacKay's, so they
settle where `solvers/ridge/block_evidence.py` would on uncorrelated directions. That one factors
the whole Gram matrix at each step, which for forty pairs would have 16,000 rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from shrinkage.arrays import Array, Matrix, Vector, ratio

STEPS = 3
FASTEST = 10  # the most by which a variance is multiplied or divided in one round
LEAST_DF, FIRST_DF = 0.1, 3.0


@dataclass(frozen=True, eq=False)
class Evidence:
    parts: Array  # (tables, parts, directions)
    scores: Array  # (outputs, tables, directions)
    information: Array

    def _by_part(self, values: Array) -> Matrix:
        return np.asarray(self.parts @ values.sum(axis=0)[:, :, None])[:, :, 0]

    def updated(self, sizes: Matrix, of_pairs: bool) -> Matrix:
        """Each part's factor. A faint part is drawn towards the same part of the other tables."""
        unit = ratio(len(self.scores), self._by_part(self.information))  # gives one df or so
        low, high = sizes / FASTEST, np.maximum(sizes, FIRST_DF * unit) * FASTEST
        sizes = np.maximum(sizes, LEAST_DF * unit)
        for _ in range(STEPS):
            left = 1 / (1 + self.information * variances(self.parts, sizes))
            squares = sizes**2 * self._by_part((self.scores * left) ** 2)
            df, held = sizes * self._by_part(self.information * left), sizes > 0
            if of_pairs:  # most have no rough part, and they should not smooth the few that do
                usual, weight = ratio((squares / (df + 1)).sum(0), (df / (df + 1)).sum(0)), 1
            else:
                logs = np.log(sizes, where=held, out=np.zeros_like(sizes))
                usual, weight = np.exp(ratio(logs.sum(axis=0), held.sum(axis=0))), 2
            sizes = ((squares + weight * usual * held) / (df + weight)).clip(low, high)
        return sizes

    def gains(self, sizes: Matrix) -> Vector:
        """The log of each table's Bayes factor, against having none."""
        prior = variances(self.parts, sizes)
        seen = self.information * prior
        return np.asarray((self.scores**2 * prior / (1 + seen) - np.log1p(seen)).sum((0, 2)) / 2)

    def log_pvalues(self) -> Vector:
        """Of the score test that a table's variance is 0, in its likeliest part."""
        mean = self._by_part(self.information)
        variance = (self.parts**2 @ (self.information**2).sum(axis=0)[:, :, None])[:, :, 0]
        spread = 2 / 9 * ratio(variance, mean**2, 1.0)  # Wilson and Hilferty's, of a χ²
        z = (np.cbrt(ratio(self._by_part(self.scores**2), mean)) - 1 + spread) / np.sqrt(spread)
        return np.asarray(log_ndtr(-z.max(axis=1)))


def variances(parts: Array, sizes: Matrix) -> Matrix:
    """(tables, directions)."""
    return np.asarray(sizes[:, None] @ parts)[:, 0]
