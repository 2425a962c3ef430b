"""One response's θ at several penalties."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Index, Matrix


@dataclass(frozen=True, eq=False)
class Solutions:
    support: Index  # ascending: the terms that are not 0 in some solution
    theta: Matrix  # (support, solutions)

    @staticmethod
    def of(terms: Index, thetas: Matrix) -> "Solutions":
        """From a row for each solution, on terms in any order."""
        used = np.flatnonzero(thetas.any(axis=0))
        used = used[np.argsort(terms[used])]
        return Solutions(terms[used], thetas[:, used].T)

    @staticmethod
    def joined(parts: Sequence["Solutions"]) -> "Solutions":
        support = np.unique(np.concatenate([part.support for part in parts]))
        theta, start = np.zeros((len(support), sum(part.theta.shape[1] for part in parts))), 0
        for part in parts:
            stop = start + part.theta.shape[1]
            theta[np.searchsorted(support, part.support), start:stop], start = part.theta, stop
        return Solutions(support, theta)

    def __getitem__(self, chosen: Index | list[int]) -> "Solutions":
        theta = self.theta[:, chosen]
        used = theta.any(axis=1)
        return Solutions(self.support[used], theta[used])
