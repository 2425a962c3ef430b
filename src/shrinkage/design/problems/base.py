"""One training set, centred, scaled and weighted: all that a method may ask of the data.

Z is that matrix, and G = ZᵀZ. Terms that are constant, left out or kept stay in place as columns
of zeros, so θ always has one entry a term.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.arrays import EPSILON, AnyMatrix, Array, Index, Mask, Matrix, Vector
from shrinkage.design.problems import costs
from shrinkage.design.problems.lanczos import expected_cost, leading_eigenpairs
from shrinkage.design.problems.level_block import LevelBlock
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.model.parts.kernels import KernelMap
from shrinkage.model.parts.units import Units
from shrinkage.runtime.devices import HOST, Device
from shrinkage.runtime.once import once

MANY_LEVELS = 100
LARGE_RANK = 2000
DECOMPOSING = 6  # square matrices: G, its eigenvectors twice over, and LAPACK's workspace


@dataclass(frozen=True, eq=False)
class Spectrum:
    """G = V·diag(values)·Vᵀ. Ridge, Bayes, PCR and least squares are filters on it."""

    support: Index
    basis: Any  # V, on the support: a matrix, or something that multiplies as one
    values: Vector  # d², largest first, all positive
    device_cross: AnyMatrix  # VᵀZᵀY, which may lie on a device, as may `left`
    leftover: Vector  # the RSS when no direction is shrunk
    left: Matrix | None = None  # U in Z = U·D·Vᵀ, where it came from the n×n matrix

    @once
    def cross(self) -> Matrix:
        return np.asarray(self.device_cross)

    @property
    def explained(self) -> Matrix:
        """The sum of squares of each response along each direction."""
        squares: Matrix = self.cross**2 / self.values[:, None]
        return squares

    def rss(self, removed: Array) -> Array:
        """Of each response, when these shares of the directions, on the last axis, are taken."""
        return np.asarray(self.leftover + removed**2 / self.values @ self.device_cross**2)

    def removed(self, lams: Array | float) -> Array:
        """λ/(d² + λ): the share of each direction, on the last axis, that ridge takes away."""
        finite = np.minimum(lams, 1e300)[..., None]
        shares: Array = finite / (self.values + finite)
        return shares


@dataclass(frozen=True, eq=False)
class Root:
    """A small least-squares problem with the same answers: RSS(θ) = ‖b − Aθ‖² + leftover."""

    support: Index
    A: Matrix
    b: Matrix
    leftover: Vector
    noise: Vector  # for each column, the norm below which what remains of it is rounding


@dataclass(frozen=True, eq=False)
class Equations:
    """Ridge as (matrix + λI)·a = right, on the smaller of ZᵀZ and ZZᵀ."""

    support: Index
    matrix: Matrix  # which the caller must not change
    right: Matrix
    removed: Matrix  # orthonormal eigenvectors of the matrix that are no part of the problem
    theta: Callable[[Matrix], Matrix] = np.asarray  # from a
    between_rows: bool = False
    most_condition: float = MOST_CONDITION  # beyond it, the spectrum would be more accurate


class Spectral(ABC):
    """As much of a problem as ridge needs. A kernel's feature space has no more to give."""

    units: Units
    total: Vector  # the diagonal of YᵀY
    device: Device = HOST
    features: KernelMap | None = None  # where the terms are a kernel's, not the user's

    def __init__(self, margins: Margins, scaling: Scaling, share: float) -> None:
        self.margins = margins
        self.scaling = scaling
        self.share = share  # of all the weight; a penalty is multiplied by it

    @once
    def live(self) -> Index:
        """The terms that are not columns of zeros."""
        return self.units.multiplier.nonzero()[0]

    @property
    def kept_rank(self) -> int:
        return 0 if self.units.kept is None else self.units.kept.rank

    @property
    def free_rows(self) -> int:
        """The rows, less those that the intercept and the kept columns use up."""
        return self.margins.rows - self.scaling.intercept - self.kept_rank

    @property
    def most_rank(self) -> int:
        return max(min(len(self.live), self.free_rows), 0)

    @property
    def tolerance(self) -> float:
        return max(min(self.margins.width, self.margins.rows), 16) * EPSILON

    @once
    def noise(self) -> Vector:
        """For each column of Z, the norm that rounding alone could account for."""
        return self.tolerance * self.margins.raw_norms * self.units.multiplier

    @property
    def large(self) -> bool:
        """Fits then grow dear along a path, so a grid starts short. Storage plays no part."""
        return self.most_rank > LARGE_RANK

    @property
    def decomposable(self) -> bool:
        """For solvers: whether the whole spectrum is affordable."""
        return True

    @property
    def order(self) -> int:
        """Of the matrix that is decomposed."""
        return self.most_rank

    @property
    def spectrum_room(self) -> int:
        """The fit to all the rows asks for its folds too, so that a refusal comes at once."""
        if self.device is not HOST:
            return 0
        return (DECOMPOSING + 2 * (self.share == 1)) * self.order**2

    @property
    def has_spectrum(self) -> bool:
        """Whether it has been found already, so that it costs nothing."""
        return False

    @property
    def product_cost(self) -> float:
        """Of multiplying one vector by G."""
        return np.inf

    @property
    def forming_cost(self) -> float:
        """Of the matrix that a factor or a spectrum starts from."""
        return 0.0

    @property
    def spectrum_cost(self) -> float:
        return self.forming_cost + costs.eigenpairs(self.order)

    def equations(self) -> Equations | None:
        """None where only a spectrum will do."""
        return None

    @abstractmethod
    def spectrum(self, lam: float = 0.0, count: int | None = None) -> Spectrum:
        """Accurate for penalties from `lam` up, or for the first `count` directions.

        With neither, it has exactly as many directions as Z has rank.
        """

    def row_space(self) -> tuple[Matrix, Matrix]:
        """Where a spectrum has its left vectors: what was regressed out, and √w·y clear of it."""
        raise NotImplementedError


class Problem(Spectral):
    device_cross: AnyMatrix  # ZᵀY, which for many responses may lie on a device
    diagonal: Vector  # of G
    train: Mask  # its cells, where it has the next
    design_of_rows: Callable[[], Any] | None = None  # a weak reference, if its rows are in memory

    @once
    def cross(self) -> Matrix:
        return np.asarray(self.device_cross)

    @property
    def is_sparse(self) -> bool:
        return False

    @abstractmethod
    def times(self, B: Matrix) -> Matrix:
        """G·B."""

    @abstractmethod
    def block(self, rows: Index, columns: Index) -> Matrix:
        """Part of G."""

    @abstractmethod
    def gradient(self, support: Index, theta: Matrix, responses: Index) -> Matrix:
        """Zᵀ(y − Zθ), for each column of θ with its response."""

    @abstractmethod
    def root(self, terms: Index | None = None) -> Root:
        """For these terms, or all the live ones."""

    def outer_block(self, terms: Index) -> Matrix:
        """A·Aᵀ for a root A of these terms, which has the spectrum of their block of G."""
        A = self.root(terms).A
        return A @ A.T

    def restricted(self, terms: Index, rough: bool = False) -> Callable[[Matrix], Matrix]:
        """Multiplication by G[terms, terms], for many products in a row, perhaps in float32."""
        return self.block(terms, terms).__matmul__

    def precise(self) -> "Problem":
        """The same problem, in a form that does not square the condition number."""
        return self

    def sharpened(self, rough: Spectrum) -> Spectrum | None:
        """A spectrum from cross-products, with all its digits, where that is quicker than anew."""
        return None

    def equations(self) -> Equations | None:
        live = self.live
        return Equations(live, self.block(live, live), self.cross[live], np.empty((len(live), 0)))

    @property
    def product_cost(self) -> float:
        return costs.STREAMED * self.margins.width**2

    @once
    def level_block(self) -> LevelBlock | None:
        """Of the column with the most terms, if they are many, and are levels."""
        live, margins = self.live, self.margins
        if len(live) < MANY_LEVELS or self.units.kept is not None or self.device is not HOST:
            return None
        owners = self.scaling.owners[live]
        places = np.flatnonzero(owners == np.bincount(owners).argmax())
        if len(places) < max(MANY_LEVELS, len(live) / 4):
            return None
        terms = live[places]
        centring = np.sqrt(margins.weight) * margins.mean[terms] * self.units.multiplier[terms]
        centring *= self.scaling.intercept
        squares, norms = self.diagonal[terms] + centring**2, np.sqrt(self.diagonal[terms])
        # One product at random tells levels from a formula's terms that share rows.
        padded = np.zeros((margins.width, 1))
        padded[terms, 0] = probe = np.random.default_rng(0).standard_normal(len(terms)) / norms
        missed = self.times(padded)[terms, 0] - squares * probe + centring * (centring @ probe)
        are_levels = np.all(np.abs(missed) <= 1e-11 * norms)
        return LevelBlock(places, squares, centring, len(live)) if are_levels else None

    def _leading(self, count: int) -> Spectrum | None:
        """The first few directions alone, where they cost less than all and are as accurate."""
        if self.has_spectrum or self.device is not HOST or count >= self.most_rank // 4:
            return None
        # Levels of one size tie, which makes Lanczos several times as dear.
        by_products = 4 * expected_cost(len(self.live), count, self.product_cost)
        found = self._eigenpairs_by_levels(count, by_products) or self._leading_eigenpairs(count)
        if found is None or not found[0][0] < MOST_CONDITION * found[0][-1]:
            return None
        values, basis = found
        cross = basis.T @ self.cross[self.live]
        leftover = self.total - (1 / values) @ cross**2
        if np.any(leftover * MOST_CONDITION < self.total):
            leftover = self._rss(basis @ (cross / values[:, None]))
        return Spectrum(self.live, basis, values, cross, leftover)

    def _eigenpairs_by_levels(self, count: int, budget: float) -> tuple[Vector, Matrix] | None:
        """Of G, on the live terms. None unless many levels of a column are of one size."""
        levels = self.level_block
        if levels is None or costs.eigenpairs(levels.order) > min(budget, self.spectrum_cost / 2):
            return None
        return levels.eigenpairs(self.block(self.live[levels.others], self.live), count)

    def _leading_eigenpairs(self, count: int) -> tuple[Vector, Matrix] | None:
        """Of G, on the live terms."""
        budget = self.spectrum_cost if self.decomposable else np.inf
        found = leading_eigenpairs(self.times, self.margins.width, count, self.product_cost, budget)
        return found and (found[0], found[1][self.live])

    def _rss(self, theta: Matrix) -> Vector:
        """From the residuals, of a θ on the live terms."""
        return self.precise()._rss(theta)
