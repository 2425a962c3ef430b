"""Bounds on the coefficients, which any penalty may have beside it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Vector, ratio
from shrinkage.penalties.form import PenaltyForm


@dataclass(frozen=True, eq=False)
class Limits:
    """One entry a term. Each range holds 0."""

    lower: Vector
    upper: Vector
    unpenalised: Mask  # kept terms that have a bound, so that they cannot be regressed out

    def on_theta(self, multiplier: Vector) -> Self:
        lower, upper = ratio(self.lower, multiplier, -np.inf), ratio(self.upper, multiplier, np.inf)
        return replace(self, lower=lower, upper=upper)

    def confining(self, form: PenaltyForm, terms: Index) -> PenaltyForm:
        lower, upper, unpenalised = (
            self.lower[terms, None],
            self.upper[terms, None],
            self.unpenalised[terms],
        )
        ridges = form.ridges * ~unpenalised[:, None]
        return replace(form, ridges=ridges, lower=lower, upper=upper, unpenalised=unpenalised)

    def allowed(self, terms: Index, gradient: Array) -> Mask:
        """Where the gradient points into the range. Its first axis is the terms'."""
        return np.where(gradient.T > 0, self.upper[terms] > 0, self.lower[terms] < 0).T
