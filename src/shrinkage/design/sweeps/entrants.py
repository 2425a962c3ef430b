"""Which of very many terms may enter a fit, from the screen that the lasso uses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Vector
from shrinkage.design.matrices.stores import Store
from shrinkage.design.problems.objective import Objective
from shrinkage.design.problems.rows import WORTH_SCREENING

LEAST_TERMS = 200  # with fewer, all are worked on
LEAST_ADDED = 50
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
        return self._strongest(self.entry_lams, lam, terms, max(len(terms) // 2, LEAST_ADDED))

    def beyond(self, residuals: Array, lams: Vector, terms: Index) -> tuple[Index, Index]:
        """Other terms whose gradients pass their limits in some lane, and any that come near."""
        problem, chosen = self.problem, self.problem.design.chosen(self.problem.train)
        lams = lams.clip(1e-12 * self.entry_lams.max() + 1e-100, 1e100)
        scaled = (residuals / (lams / 2)).reshape(len(residuals), -1)
        if problem.scaling.intercept:  # as centring the columns would
            held = problem.design.held
            assert held is not None
            weights = held.row_weights[chosen]
            scaled -= np.outer(weights, scaled.sum(axis=0) / weights.sum())
        spread = np.zeros((len(chosen), scaled.shape[1]))
        spread[chosen] = scaled
        worth = problem.squared.units.multiplier / np.sqrt(problem.scaling.factors)
        doubtful = problem.live
        shares = np.zeros(len(worth))
        if self.store.X.size >= WORTH_SCREENING:
            shares = worth * self.store.screen.products(spread)[0]
            doubtful = np.flatnonzero(shares > 1)
            doubtful = np.setdiff1d(doubtful, terms, assume_unique=True)
        products = self.store.products(doubtful, spread)
        pulls = products if self.positive else np.abs(products)
        shares[doubtful] = worth[doubtful] * pulls.max(axis=1)
        self.entry_lams = shares * lams[-1]
        most = max(len(terms), LEAST_ADDED)
        near = self._strongest(shares, NEAR, np.empty(0, int), 2 * most)
        staying = terms[shares[terms] > NEAR]
        return self._strongest(shares, 1 + 1e-10, terms, most), np.union1d(near, staying)

    @staticmethod
    def _strongest(values: Vector, least: float, but: Index, most: int) -> Index:
        found = np.setdiff1d(np.flatnonzero(values > least), but, assume_unique=True)
        return found[np.argsort(-values[found], kind="stable")[:most]]
