"""Penalties that level off, and so leave large effects unshrunk."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from shrinkage.arrays import Index, Vector
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.form import PenaltyForm


@dataclass(frozen=True, eq=False)
class Concave(Penalty):
    """2W Σρ(|θⱼ|). With a = λ/2W, ρ′ is a up to `bend`·a, and falls straight to 0 at γa."""

    gamma: float
    weight: float  # W

    bend: ClassVar[float]
    concave = True

    def from_lasso(
        self, lasso: PenaltyForm, terms: Index, weights: Vector, lams: Vector
    ) -> PenaltyForm:
        level = np.outer(weights, lams / (2 * self.weight))
        return replace(lasso, bends=self.bend * level, flats=self.gamma * level)


class MCPPenalty(Concave):
    """MCP (Zhang, 2010)."""

    bend = 0.0


class SCADPenalty(Concave):
    """SCAD (Fan and Li, 2001)."""

    bend = 1.0
