"""Which of very many terms may enter a fit, from the screen that the lasso uses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Vector
from shrinkage.design.matrices.stores import Store
from shrinkage.design.problems.objective import Objective
from shrinkage.design.problems.rows import WORTH_SCREENING
from shrinkage.runtime.once import once

LEAST_TERMS = 200  # with fewer, all are worked on
LEAST_ADDED = 200
NEAR = 0.9  # of its limit: a gradient that keeps its term in the working set


@dataclass(eq=False)
class Entrants:
    problem: Objective
    positive: bool
    store: Store
    entry_lams: Vector  # for each term, the λ at which it would leave the last fit

    @classmethod
    def of(cls, problem: Objective, positive: bool, entry_lams: Vector) -> Self | None:
        store = problem.design.store(problem.scaling)
        if store is None or len(problem.live) < LEAST_TERMS:
            return None
        return cls(problem, positive, store, entry_lams)

    def likely(self, lam: float, terms: Index) -> Index:
        most = max(len(terms), LEAST_ADDED)
        return _strongest(self.entry_lams, NEAR * lam, terms, most)

    def beyond(self, residuals: Array, lams: Vector, terms: Index) -> tuple[int, Index, Index]:
        """The lanes before the first that other terms would enter; those terms; and any near."""
        problem, lanes = self.problem, len(lams)
        lams = lams.clip(1e-12 * self.entry_lams.max() + 1e-100, 1e100)
        spread = np.zeros((len(self._chosen), residuals[0].size))
        scaled = (residuals / (lams / 2)).reshape(len(residuals), -1)
        if problem.scaling.intercept:  # as centring the columns would
            scaled -= self._shares[:, None] * scaled.sum(axis=0)
        spread[self._chosen] = scaled
        worth = problem.squared.units.multiplier / np.sqrt(problem.scaling.factors)
        doubtful, shares = problem.live, np.zeros(len(worth))
        if self.store.X.size >= WORTH_SCREENING:
            shares = worth * self.store.screen.products(spread)[0]
            doubtful = _strongest(shares, 1, terms, len(shares))
        products = self.store.products(doubtful, spread)
        pulls = worth[doubtful, None] * (products if self.positive else np.abs(products))
        shares[doubtful] = pulls.max(axis=1)
        self.entry_lams = shares * lams[-1]
        objections = pulls[~np.isin(doubtful, terms)].reshape(-1, lanes) > 1 + 1e-10
        sound = int(np.append(objections.any(axis=0), True).argmax())
        most = max(len(terms), LEAST_ADDED)
        near = np.append(_strongest(shares, NEAR, terms, most), terms[shares[terms] > NEAR])
        return sound, _strongest(shares, 1 + 1e-10, terms, most), near

    @once
    def _chosen(self) -> Mask:
        return self.problem.design.chosen(self.problem.train)

    @once
    def _shares(self) -> Vector:
        held = self.problem.design.held
        assert held is not None
        weights = held.row_weights[self._chosen]
        return np.asarray(weights / weights.sum())


def _strongest(values: Vector, least: float, but: Index, most: int) -> Index:
    above = values > least
    above[but] = False
    found = np.flatnonzero(above)
    return found if len(found) <= most else found[np.argpartition(values[found], -most)[-most:]]
