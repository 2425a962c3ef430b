"""Fits side by side, in a task's coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, column_squares
from shrinkage.runtime.once import once


def lengths(B: Matrix) -> Vector:
    """Of each lane's step: roughly the root mean square of its change in η."""
    norms: Vector = np.sqrt(column_squares(B))
    return norms


@dataclass(frozen=True, eq=False)
class Fit:
    """Each matrix is (chosen × outputs, lanes)."""

    chosen: Index  # of a task's coordinates; the first is the intercept
    B: Matrix
    kkt_residual: Vector  # the largest KKT residual; 0 in a lane that need not be exact
    drift: Matrix | None = None  # like B: the way to infinity, in a lane with no finite optimum
    stopped: Mask | bool = False  # the lanes in which the path goes no further

    @classmethod
    def joined(cls, fits: Sequence[Self], always: Index) -> Self:
        """On the coordinates that any uses, and on those that are `always` wanted."""
        runs = [list(run) for _, run in groupby(fits, lambda fit: id(fit.chosen))]
        parts = [cls(run[0].chosen, np.hstack([fit.B for fit in run]), np.empty(0)) for run in runs]
        chosen, drift = always, None
        stopped: Mask | bool = False
        if others := [part.support for part in parts if part.chosen is not always]:
            used = np.zeros(max(always[-1], *(part.chosen[-1] for part in parts)) + 1, bool)
            for own in always, *others:
                used[own] = True
            chosen = always if used.sum() == len(always) else np.flatnonzero(used)
        if any(fit.drift is not None for fit in fits):
            drift = np.hstack([fit.on(chosen, fit.drifts) for fit in fits])
        if any(fit.stopped is not False for fit in fits):
            stopped = np.concatenate(
                [np.zeros(len(fit.kkt_residual), bool) | fit.stopped for fit in fits]
            )
        kkt_residual = np.concatenate([fit.kkt_residual for fit in fits])
        return cls(
            chosen, np.hstack([part.on(chosen) for part in parts]), kkt_residual, drift, stopped
        )

    @property
    def drifts(self) -> Matrix:
        return np.zeros_like(self.B) if self.drift is None else self.drift

    @property
    def is_stopped(self) -> bool:
        return self.stopped if isinstance(self.stopped, bool) else bool(self.stopped.all())

    @once
    def support(self) -> Index:
        return self.chosen.compress(self.B.reshape(len(self.chosen), -1).any(axis=1))

    def __getitem__(self, lanes: Index | slice) -> Self:
        drift = None if self.drift is None else self.drift[:, lanes]
        stopped = self.stopped if isinstance(self.stopped, bool) else self.stopped[lanes]
        return type(self)(self.chosen, self.B[:, lanes], self.kkt_residual[lanes], drift, stopped)

    def replaced(self, lanes: Index, other: Self) -> Self:
        if len(lanes) == len(self.kkt_residual):
            return other
        order = np.arange(len(self.kkt_residual))
        order[lanes] = len(order) + np.arange(len(lanes))
        return self.joined([self, other], self.chosen)[order]

    def on(self, chosen: Index, values: Matrix | None = None) -> Matrix:
        """B, or values like it, on other coordinates."""
        values = self.B if values is None else values
        if chosen is self.chosen:
            return values
        places = np.searchsorted(self.chosen, chosen) % len(self.chosen)
        moved = values.reshape(len(self.chosen), -1).take(places, 0)
        moved[np.flatnonzero(self.chosen[places] != chosen)] = 0
        return moved.reshape(-1, values.shape[1])
