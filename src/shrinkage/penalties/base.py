"""What a penalty must supply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, ratio
from shrinkage.penalties.form import PenaltyForm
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
    def groups(self) -> Index | None:
        """The block of each term, where terms enter together."""
        return None

    @property
    def plain(self) -> bool:
        """Whether it is exactly the elastic net's or ridge's, which have solvers of their own."""
        return False

    def ridge(self, lams: Vector) -> Vector:
        """What multiplies ‖θ‖²."""
        return np.zeros(len(lams))

    def form(self, terms: Index, weights: Vector, lams: Vector) -> PenaltyForm:
        lams = np.minimum(lams, LARGEST)
        plain = PenaltyForm(
            np.outer(weights, lams / 2), self.ridge(lams)[None], positive=self.positive
        )
        form = self.from_lasso(plain, terms, weights, lams)
        return self.limits.confining(form, terms) if self.limits else form

    def screening_rule(self, factors: Vector, response: int = 0) -> "ScreeningRule":
        weights = np.sqrt(factors)
        if self.emphasis is not None:
            weights *= self.emphasis[:, response % self.emphasis.shape[1]]
        unpenalised = self.limits.unpenalised if self.limits else np.zeros(len(factors), bool)
        return ScreeningRule(self, weights * ~unpenalised, unpenalised)

    def emptied(self, lams: Vector, top: Vector | float) -> Mask:
        """The fits in which no term pays, so that rounding lets none in at λ_max."""
        is_sure = self.selects and not (self.limits and self.limits.unpenalised.any())
        return lams >= ((1 - 1e-9) * top if is_sure else np.inf)

    def entry_lams(self, terms: Index, gradients: Array) -> Matrix:
        """(terms, fits): the λ at which each enters, from the lasso's λ for each output."""
        at_one = self.form(terms, np.ones(len(terms)), np.ones(1))
        return ratio(gradients.max(axis=1), 2 * at_one.l1)

    @abstractmethod
    def from_lasso(
        self, lasso: PenaltyForm, terms: Index, weights: Vector, lams: Vector
    ) -> PenaltyForm:
        """Its own form, given the lasso's at these λ. All but the ridge must scale with λ."""


@dataclass(frozen=True, eq=False)
class ScreeningRule:
    """When terms leave 0. Each array has one entry a term."""

    penalty: Penalty
    weights: Vector
    unpenalised: Mask

    def entry_lams(self, terms: Index, gradient: Array) -> Matrix:
        """(terms, fits): the λ below which each would move, at (terms, outputs, fits) gradients.

        A gradient is −½ that of the loss: Zᵀ(y − Zθ) under squared error.
        """
        penalty, gradients = self.penalty, np.abs(gradient)
        if penalty.positive:
            gradients *= gradient > 0
        if penalty.limits:
            gradients *= penalty.limits.allowed(terms, gradient)
        gradients *= ratio(2.0, self.weights[terms])[:, None, None]
        return penalty.entry_lams(terms, gradients)
