"""θ along a path, held in whichever form is smallest and worked out on demand."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from shrinkage.arrays import (
    BLOCK_NUMBERS,
    AnyMatrix,
    Array,
    Index,
    Matrix,
    Vector,
    at_points,
    ratio,
    spans,
)
from shrinkage.runtime.devices import Device, is_on_device
from shrinkage.runtime.once import once

_FIRST = np.zeros((1, 1), int)
_DISTINCT = 1e-4  # eigenvalues closer than this, relatively, are not divided by their difference


class Coefficients(ABC):
    @property
    @abstractmethod
    def shape(self) -> tuple[int, int, int]:
        """Terms in use, points on the path, and responses."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The numbers held."""

    @abstractmethod
    def at(self, points: Index) -> tuple[Index, Array]:
        """The support and θ (support, k, responses), for points of shape (k, 1 or responses)."""

    def device_at(self, points: Index) -> tuple[Index, AnyMatrix]:
        """As `at`, but θ stays on a device if it is made there."""
        return self.at(points)

    def levels_at(self, points: Index) -> Array | float:
        """(k, responses): η at the centre of the rows, less the responses' own centre."""
        return 0.0

    def runs(self, rows: int = 0) -> Iterator[tuple[Index, Array]]:
        """The whole path, a few points at a time. Each point also makes `rows` numbers."""
        return map(self.at, self.cut(rows))

    def cut(self, rows: int = 0) -> list[Index]:
        """The points of each run."""
        terms, points, responses = self.shape
        runs = spans(points, max(terms, rows) * responses, max(2**18, self.size // 4))
        return [np.arange(points)[run, None] for run in runs]

    def detached(self) -> "Coefficients":
        """The same path, holding no reference to the data."""
        return self


@dataclass(frozen=True, eq=False)
class Listed(Coefficients):
    """For each response, the terms that are ever non-zero and their values at every point."""

    supports: tuple[Index, ...]
    values: tuple[Matrix, ...]  # each (support, points)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self._support), self.values[0].shape[1], len(self.values)

    @property
    def size(self) -> int:
        return sum(values.size for values in self.values)

    def at(self, points: Index) -> tuple[Index, Array]:
        support = self._support
        points = np.broadcast_to(points, (len(points), len(self.values)))
        theta = np.zeros((len(support), *points.shape))
        for response, (places, values) in enumerate(zip(self._places, self.values, strict=True)):
            theta[places, :, response] = values[:, points[:, response]]
        used = theta.any(axis=(1, 2))
        return (support, theta) if used.all() else (support[used], theta[used])

    @once
    def _places(self) -> list[Index]:
        return [np.searchsorted(self._support, terms) for terms in self.supports]

    @once
    def _support(self) -> Index:
        return self.supports[0] if len(self.supports) == 1 else np.unique(np.hstack(self.supports))


@dataclass(frozen=True, eq=False)
class Leveled(Listed):
    """Of a loss whose intercept is fitted with θ, where squared error's follows from the means."""

    levels: Matrix  # (points, outputs)

    def levels_at(self, points: Index) -> Array:
        return np.take_along_axis(self.levels, points, 0)


@dataclass(frozen=True, eq=False)
class Filtered(Coefficients):
    """θ = basis · (gain ∘ loadings), where only the gain of each direction varies on the path."""

    support: Index
    basis: Any  # (support, directions): a matrix, or something that multiplies as one
    loadings: Matrix  # (directions, responses)

    @property
    def size(self) -> int:
        return int(self.basis.size + self.loadings.size)

    @abstractmethod
    def gains(self, points: Index) -> Array:
        """(directions, k, 1 or responses)."""

    @abstractmethod
    def quadratic(self, form: Matrix, linear: Matrix) -> Matrix:
        """aᵀ(form)a − 2aᵀ(linear) at each point, a = gain ∘ loadings, without forming any θ."""

    def at(self, points: Index) -> tuple[Index, Array]:
        support, theta = self._device_at(points)
        return support, np.asarray(theta)

    def device_at(self, points: Index) -> tuple[Index, AnyMatrix]:
        return self._device_at(points) if is_on_device(self.loadings) else self.at(points)

    def _device_at(self, points: Index) -> tuple[Index, AnyMatrix]:
        if len(points) == self.shape[1] == 1:
            return self.support, self._only.copy()
        amounts = self.gains(points) * self.loadings[:, None, :]
        shape = amounts.shape[1:]
        theta = self.basis @ amounts.reshape(len(amounts), prod(shape))
        return self.support, theta.reshape(len(theta), *shape)

    @once
    def _only(self) -> Array:
        """A fit at one point asks for it several times."""
        theta: Array = self.basis @ (self.gains(_FIRST)[:, 0] * self.loadings)
        return theta[:, None]

    def detached(self) -> Coefficients:
        _, points, responses = self.shape
        directions = len(self.loadings)
        if points * responses > directions:
            return replace(self, basis=np.asarray(self.basis), loadings=np.asarray(self.loadings))
        support, theta = self.at(np.arange(points)[:, None])
        return Listed((support,) * responses, tuple(theta.transpose(2, 0, 1)))


@dataclass(frozen=True, eq=False)
class Truncated(Filtered):
    """The first few directions, whole."""

    counts: Index

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.support), len(self.counts), self.loadings.shape[1]

    def gains(self, points: Index) -> Array:
        return np.arange(len(self.loadings))[:, None, None] < self.counts[points]

    def at(self, points: Index) -> tuple[Index, Array]:
        """Many points of one response are partial sums, which cost less than a product."""
        counts = self.counts[points[:, 0]]
        if len(points) < max(64, np.ptp(counts) / 8) or self.loadings.shape[1] > 1:
            return super().at(points)
        first, last = counts.min(), counts.max()
        start = np.asarray(self.basis[:, :first] @ self.loadings[:first])
        steps = np.asarray(self.basis[:, first:last]) * self.loadings[first:last, 0]
        sums = np.hstack([start, steps])
        return self.support, np.cumsum(sums, axis=1, out=sums).take(counts - first, 1)[..., None]

    def quadratic(self, form: Matrix, linear: Matrix) -> Matrix:
        with_earlier = (np.tril(form) + np.tril(form, -1)) @ self.loadings
        steps = self.loadings * (with_earlier - 2 * np.asarray(linear))
        return np.cumulative_sum(steps, axis=0, include_initial=True)[self.counts]


@dataclass(frozen=True, eq=False)
class Shrunk(Filtered):
    """Every direction, with the gain 1/(d² + λ)."""

    values: Vector  # d², largest first
    lams: Matrix  # (points, 1), or (points, responses) where each has its own

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.support), len(self.lams), self.loadings.shape[1]

    def gains(self, points: Index) -> Array:
        values = Device.of(self.loadings).put(self.values)
        gains: Array = 1 / (values[:, None, None] + at_points(self.lams, points))
        return gains

    def quadratic(self, form: Matrix, linear: Matrix) -> Matrix:
        """One matrix product serves every λ, since gᵢgⱼ = (gᵢ − gⱼ)/(dⱼ² − dᵢ²)."""
        values, loadings = self.values, self.loadings
        if self.lams.shape[1] > 1:
            amounts = (loadings / (values[:, None] + lams) for lams in self.lams)
            return np.array([(a * (form @ a - 2 * linear)).sum(0) for a in amounts])
        gains = 1 / (values + self.lams)
        gaps = values - values[:, None]
        close = np.abs(gaps) <= _DISTINCT * np.maximum(values, values[:, None])
        divided = np.sign(gaps) * ratio(form, np.where(close, 0, np.abs(gaps)))
        total = 2 * gains @ (loadings * (divided @ loadings - linear))
        first, second = np.nonzero(np.triu(close))
        for span in spans(len(first), loadings.shape[1], Device.of(loadings).block(BLOCK_NUMBERS)):
            i, j = first[span], second[span]
            weights = np.where(i == j, 1, 2) * form[i, j] * gains[:, i] * gains[:, j]
            total += weights @ (loadings[i] * loadings[j])
        return np.asarray(total)
