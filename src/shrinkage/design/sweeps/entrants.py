"""Which of very many terms may enter a fit, from the screen that the lasso uses."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, strongest
from shrinkage.design.matrices.stores import Store
from shrinkage.design.problems.objective import Objective
from shrinkage.design.problems.rows import WORTH_SCREENING
from shrinkage.runtime.once import once

LEAST_TERMS = 200  # with fewer, all are worked on
LEAST_ADDED = 200
NEAR = 0.9  # of its limit: a gradient that keeps its term in the working set


class Gate(Protocol):
    """A penalty's."""

    @property
    def spared(self) -> Mask: ...

    @property
    def by_blocks(self) -> bool: ...

    def entries(self, terms: Index, gradient: Array, signed: bool = True) -> Matrix: ...

    def with_fellows(self, terms: Index) -> Index: ...


@dataclass(eq=False)
class Entrants:
    problem: Objective
    gate: Gate
    store: Store
    entry_lams: Vector  # for each term, the λ at which it would leave the last fit

    @classmethod
    def of(cls, problem: Objective, gate: Gate, entry_lams: Vector) -> Self | None:
        store = problem.design.store(problem.scaling)
        if store is None or len(problem.live) < LEAST_TERMS:
            return None
        return cls(problem, gate, store, entry_lams)

    def likely(self, lam: float, terms: Index) -> Index:
        most = max(len(terms), LEAST_ADDED)
        return strongest(self.entry_lams, NEAR * lam, terms, most)

    def beyond(self, residuals: Array, lams: Vector, terms: Index) -> tuple[int, Index, Index]:
        """The lanes before the first that other terms would enter; those terms; and any near."""
        problem, lanes = self.problem, len(lams)
        lams = lams.clip(1e-12 * self.entry_lams.max() + 1e-100, 1e100)
        spread = np.zeros((len(self._chosen), residuals[0].size))
        scaled = (residuals / lams).reshape(len(residuals), -1)
        if problem.scaling.intercept:  # as centring the columns would
            scaled -= self._shares[:, None] * scaled.sum(axis=0)
        spread[self._chosen] = scaled
        multiplier, outputs = problem.squared.units.multiplier, residuals.shape[1]
        doubtful, shares = problem.live, np.zeros(len(multiplier))
        if self.store.X.size >= WORTH_SCREENING:
            bounds = (multiplier * self.store.screen.products(spread)[0])[:, None, None]
            every = np.broadcast_to(bounds, (len(bounds), outputs, 1))
            shares = self.gate.entries(np.arange(len(bounds)), every, signed=False)[:, 0]
            doubtful = strongest(
                shares, 1, terms[: 0 if self.gate.by_blocks else None], len(shares)
            )
        gradient = multiplier[doubtful, None] * self.store.products(doubtful, spread)
        pulls = self.gate.entries(doubtful, gradient.reshape(-1, outputs, lanes))
        shares[doubtful] = pulls.max(axis=1)
        self.entry_lams = shares * lams[-1]
        objections = pulls[~np.isin(doubtful, terms)] > 1 + 1e-10
        sound = int(np.append(objections.any(axis=0), True).argmax())
        most = max(len(terms), LEAST_ADDED)
        near = np.append(strongest(shares, NEAR, terms, most), terms[shares[terms] > NEAR])
        return sound, strongest(shares, 1 + 1e-10, terms, most), near

    @once
    def _chosen(self) -> Mask:
        return self.problem.design.chosen(self.problem.train)

    @once
    def _shares(self) -> Vector:
        held = self.problem.design.held
        assert held is not None
        weights = held.row_weights[self._chosen]
        return np.asarray(weights / weights.sum())
