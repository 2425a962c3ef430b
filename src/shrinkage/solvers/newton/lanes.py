"""Fits side by side, as a path is put together from runs on different terms."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.solvers.newton.settling import Settled


@dataclass(frozen=True, eq=False)
class Lanes:
    """Fits on some terms. Each matrix is flat."""

    terms: Index
    B: Matrix
    drift: Matrix
    miss: Vector
    outputs: int

    @classmethod
    def of(cls, terms: Index, found: Settled) -> Self:
        return cls(terms, found.B, found.drift, found.miss, len(found.B) // (1 + len(terms)))

    @classmethod
    def joined(cls, runs: list[Self], kept: Index) -> Self:
        terms = np.unique(np.concatenate([kept, *(run.support for run in runs)]))
        B, drift, miss = zip(
            *((each.B, each.drift, each.miss) for each in (run.on(terms) for run in runs)),
            strict=True,
        )
        return cls(terms, np.hstack(B), np.hstack(drift), np.concatenate(miss), runs[0].outputs)

    @property
    def support(self) -> Index:
        return self.terms.compress(self.B.reshape(1 + len(self.terms), -1)[1:].any(axis=1))

    def __getitem__(self, lanes: Index | slice) -> Self:
        return replace(self, B=self.B[:, lanes], drift=self.drift[:, lanes], miss=self.miss[lanes])

    def on(self, terms: Index) -> Self:
        _, here, there = np.intersect1d(self.terms, terms, True, return_indices=True)

        def moved(values: Matrix) -> Matrix:
            placed = np.zeros((1 + len(terms), self.outputs * values.shape[1]))
            placed[np.append(0, 1 + there)] = values.reshape(1 + len(self.terms), -1)[
                np.append(0, 1 + here)
            ]
            return placed.reshape(-1, values.shape[1])

        return replace(self, terms=terms, B=moved(self.B), drift=moved(self.drift))
