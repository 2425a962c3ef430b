"""How far off a Gaussian linear model may be, by its own theory."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, column_squares
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.model.parts.units import Units


@dataclass(frozen=True, eq=False)
class Covariance:
    """The uncertainty of a Gaussian linear model: least squares' own, or a posterior's.

    θ has `variances` along the orthonormal `basis`, and `outside` in every other direction.
    """

    units: Units
    support: Index
    basis: Matrix
    variances: Matrix  # (directions, responses)
    outside: Vector  # one a response, like the three below
    sigma2: Vector
    centre_variance: Vector  # of the fit at the mean row
    noise: Vector  # of a new row of average weight
    dof: float  # of Student's t; infinite for a posterior

    def of_fit(self, X: Matrix) -> Matrix:
        """(rows, responses): the variance of the fitted value at each row."""
        Z = self.units.standardised(X)[:, self.support]
        along = (Z @ self.basis) ** 2
        across = np.maximum(column_squares(Z.T) - along.sum(axis=1), 0)
        variance: Matrix = (
            along @ self.variances + across[:, None] * self.outside + self.centre_variance
        )
        if (kept := self.units.kept) is not None:
            leverage = (X - self.units.centre)[:, kept.terms] @ kept.factor
            variance += column_squares(leverage.T)[:, None] * self.sigma2
        return variance

    def of_new(self, of_fit: Matrix, weights: Vector | None = None) -> Matrix:
        """The standard deviation of a new y: of these weights, or else of the average one."""
        sds: Matrix = np.sqrt(
            of_fit + (self.noise if weights is None else self.sigma2 / weights[:, None])
        )
        return sds

    def of_coefficients(self) -> Matrix:
        """(terms, responses): the variance of each β."""
        units = self.units
        variance = np.zeros((len(units.centre), len(self.sigma2)))
        along = np.einsum("jk,jk,kr->jr", self.basis, self.basis, self.variances)
        across = np.maximum(1 - column_squares(self.basis.T), 0)[:, None] * self.outside
        variance[self.support] = (along + across) * units.multiplier[self.support, None] ** 2
        if units.kept is not None:
            steps = np.zeros((len(units.kept.terms), len(units.centre)))
            steps[np.arange(len(steps)), units.kept.terms] = 1
            variance[units.kept.terms] = self.of_fit(units.centre + steps) - self.centre_variance
        return variance

    def with_responses(self, other: Self, taken: Mask) -> Self:
        names = "variances", "outside", "sigma2", "centre_variance", "noise"
        mixed: dict[str, Any] = {
            name: np.where(taken, getattr(other, name), getattr(self, name)) for name in names
        }
        return replace(self, **mixed)


def t_multiple(dof: float, level: float) -> float:
    """How many standard deviations each side hold this much."""
    from scipy.special import stdtrit

    return float(stdtrit(dof, (1 + level) / 2))


def require_level(level: float) -> None:
    if not 0 < level < 1:
        raise SettingError(
            "The ", Argument("level"), f" must lie between 0 and 1, as 0.95 does, not {level!r}."
        )
