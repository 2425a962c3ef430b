"""A training set under a loss that is not quadratic."""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, ratio
from shrinkage.design.problems.base import Problem, Root, Spectrum
from shrinkage.design.routes.swept import SweptDesign
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.jobs import Job
from shrinkage.model.parts.coefficients import Leveled
from shrinkage.model.parts.units import Units
from shrinkage.runtime.once import once


class Borrowed(Problem):
    """A squared-error problem's Z, with other residuals in place of its y."""

    def __init__(self, squared: Problem, cross: Matrix, total: Array) -> None:
        super().__init__(squared.margins, squared.scaling, squared.share)
        self.squared, self._cross, self.total = squared, cross, total
        self.units, self.diagonal, self.live = squared.units, squared.diagonal, squared.live

    @once
    def device_cross(self) -> Matrix:
        return self._cross

    @property
    def kept_rank(self) -> int:
        return self.squared.kept_rank

    @property
    def decomposable(self) -> bool:
        return self.squared.decomposable

    def times(self, B: Matrix) -> Matrix:
        return self.squared.times(B)

    def block(self, rows: Index, columns: Index) -> Matrix:
        return self.squared.block(rows, columns)

    def gradient(self, support: Index, theta: Matrix, responses: Index) -> Matrix:
        padded = np.zeros((len(self.cross), theta.shape[1]))
        padded[support] = theta
        return self.cross[:, responses] - self.times(padded)

    def spectrum(self, lam: float = 0.0, count: int | None = None) -> Spectrum:
        """Its directions and values hold for any y."""
        return self.squared.spectrum(lam, count)

    def root(self, terms: Index | None = None) -> Root:
        raise NotImplementedError("a root holds its own y")

    def precise(self) -> Problem:
        precise = self.squared.precise()
        return self if precise is self.squared else Borrowed(precise, self.cross, self.total)


class Objective(Borrowed):
    """Kept terms cannot be regressed out here, so they and the intercept are fitted with θ."""

    def __init__(self, squared: Problem, design: SweptDesign, train: Mask) -> None:
        super().__init__(squared, np.empty(0), squared.total)
        self.design, self.train, self.loss = design, train, design.loss
        self.outputs = len(squared.total)
        scaling, margins = self.scaling, self.margins
        self.kept = np.flatnonzero(scaling.kept & scaling.varying(margins))
        own, multiplier = squared.units, squared.units.multiplier.copy()
        if len(self.kept):
            own = replace(scaling, kept=np.zeros_like(scaling.kept)).units(margins)
            multiplier[self.kept] = own.multiplier[self.kept]
        self.intercept = scaling.intercept and self.loss.additive
        self.units = Units(own.centre * self.intercept, np.zeros(self.outputs), multiplier)
        self.found: dict[str, Any] = {}  # what solvers have learnt of it

    @once
    def device_cross(self) -> Matrix:
        """That of y itself, which a fold that is solved in a lane never asks for."""
        return self.squared.cross

    @property
    def whole(self) -> "Objective":
        whole = self.design.whole(self.scaling)
        assert isinstance(whole, Objective)
        return whole

    @property
    def free_outputs(self) -> int:
        return self.outputs - self.loss.coupled

    @property
    def mean(self) -> Vector:
        """Of y."""
        return self.margins.mean[self.margins.width :]

    @property
    def lacks_an_outcome(self) -> bool:
        """Whether these rows hold none of some class, or no count above 0."""
        constant = self.margins.squares[self.margins.width :] == 0
        with np.errstate(divide="ignore", invalid="ignore"):
            return bool(
                constant.any() and np.any(constant & ~np.isfinite(self.loss.link(self.mean)))
            )

    def coordinates(self, terms: Index) -> Coordinates:
        """The same for every training set, so that one can start from another's fit."""
        return self.design.coordinates(terms, self.scaling.intercept)

    def to_theta(self, terms: Index) -> Vector:
        """What turns each term's coordinate into its θ; 0 where this training set has none."""
        return ratio(self.coordinates(terms).scale, self.units.multiplier[terms])

    def total_of(
        self, job: Job, coordinates: Coordinates, outputs: int = 1, least_rows: int = 0
    ) -> tuple[Any, ...]:
        """The sums of `job` over the training rows, in any order. The rest is as for a `Sweep`."""
        sweeper = self.design.sweeper(coordinates, self.train, np.float64)
        return sweeper(job, None, outputs, least_rows)

    def path(self, coordinates: Coordinates, B: Array) -> Leveled:
        """From coordinates to this training set's θ."""
        terms, beta = coordinates.terms, coordinates.slopes(B)
        levels = coordinates.origin + coordinates.unit * B[0]
        levels += np.tensordot(self.units.centre[terms] - coordinates.centre, beta, 1)
        if not self.loss.additive:
            levels = np.zeros_like(levels)
        if self.loss.coupled and self.scaling.intercept:  # the user's intercepts then sum to 0
            levels -= (levels - np.tensordot(self.units.centre[terms], beta, 1)).mean(axis=0)
        used = np.flatnonzero(beta.any(axis=(1, 2)))
        theta = beta[used] / self.units.multiplier[terms[used], None, None]
        return Leveled((terms[used],) * self.outputs, tuple(theta.transpose(1, 0, 2)), levels.T)


def inputs_of(problem: Problem) -> Problem:
    """The problem whose Z is clear of the kept columns."""
    return problem.squared if isinstance(problem, Borrowed) else problem
