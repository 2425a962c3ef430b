"""What a penalty must supply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, ratio
from shrinkage.penalties.charges import Charges
from shrinkage.penalties.limits import Limits

LARGEST = 1e100  # stands for an infinite λ, whose fit is emptied in any case


@dataclass(frozen=True, eq=False, kw_only=True)
class Penalty(ABC):
    """A function of θ and λ, for one training set.

    A term's weight is the root of its penalty factor, since θ's scale holds the other root.
    """

    positive: bool = False  # no θ may be below 0
    limits: Limits | None = None
    emphasis: Matrix | None = None  # (terms, 1 or responses): a further factor in each weight

    selects: ClassVar[bool] = True  # it has a corner at 0, so some θ are exactly 0
    concave: ClassVar[bool] = False  # so that a fit depends on the path that led to it

    @property
    def joint(self) -> bool:
        """Whether the responses select together."""
        return False

    @property
    def fellows(self) -> Index | None:
        """The block of each term, where terms enter together."""
        return None

    @property
    def plain(self) -> bool:
        """Whether it is the lasso's, ridge's or their sum, which have solvers of their own."""
        return self.limits is None and self.fellows is None and not self.concave

    def ridge(self, lams: Vector) -> Vector:
        """What multiplies ‖θ‖²."""
        return np.zeros(len(lams))

    def charges(self, terms: Index, weights: Vector, lams: Vector) -> Charges:
        lams = np.minimum(lams, LARGEST)
        plain = Charges(np.outer(weights, lams / 2), self.ridge(lams)[None], positive=self.positive)
        charges = self._shaped(plain, terms, weights, lams)
        return self.limits.confining(charges, terms) if self.limits else charges

    def gate(self, factors: Vector, response: int = 0) -> "Gate":
        weights = np.sqrt(factors)
        if self.emphasis is not None:
            weights *= self.emphasis[:, response % self.emphasis.shape[1]]
        spared = self.limits.spared if self.limits else np.zeros(len(factors), bool)
        return Gate(self, weights * ~spared, spared)

    def emptied(self, lams: Vector, top: Vector | float) -> Mask:
        """The fits in which no term pays, so that rounding lets none in at λ_max."""
        is_sure = self.selects and not (self.limits and self.limits.spared.any())
        return lams >= ((1 - 1e-9) * top if is_sure else np.inf)

    def entries(self, terms: Index, pulls: Array) -> Matrix:
        """(terms, fits): the λ at which each enters, from the λ that each output alone would."""
        entries: Matrix = pulls.max(axis=1)
        return entries

    @abstractmethod
    def _shaped(self, lasso: Charges, terms: Index, weights: Vector, lams: Vector) -> Charges:
        """From the charges that the lasso would make."""


@dataclass(frozen=True, eq=False)
class Gate:
    """When terms leave 0. Each array has one entry a term."""

    penalty: Penalty
    weights: Vector
    spared: Mask

    def entries(self, terms: Index, gradient: Array) -> Matrix:
        """(terms, fits): the λ below which each would move, at (terms, outputs, fits) gradients.

        A gradient is −½ that of the loss: Zᵀ(y − Zθ) under squared error.
        """
        penalty, pulls = self.penalty, np.abs(gradient)
        if penalty.positive:
            pulls *= gradient > 0
        if penalty.limits:
            pulls *= penalty.limits.allowed(terms, gradient)
        pulls *= ratio(2.0, self.weights[terms])[:, None, None]
        return penalty.entries(terms, pulls)
