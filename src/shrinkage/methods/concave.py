"""MCP and SCAD: the lasso's corner at 0, and no shrinkage of a large coefficient."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from shrinkage.arguments import Numbers
from shrinkage.arrays import Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.plateau import ends_on_a_plateau
from shrinkage.methods.selecting import Selecting
from shrinkage.model.parts.results import ConcaveResult
from shrinkage.penalties.concave import Concave, MCPPenalty, SCADPenalty


@dataclass(frozen=True, eq=False, kw_only=True)
class ConcaveMethod(Selecting):
    gamma: Numbers = None

    kind: ClassVar[type[Concave]]

    def axes(self) -> tuple[Axis, ...]:
        second, least = axis.penalty("gamma", self.gamma), 1 + self.kind.bend
        if second.values is None or not np.all((second.values > least) & (second.values < 1e50)):
            raise SettingError(
                *(Argument("gamma"), f" of {self.name.upper()} must be a finite number above "),
                f"{least:g}, or several to tune over, not {self.gamma!r}.",
            )
        return (*super().axes(), second)

    def penalty_on(self, problem: Problem) -> Concave:
        gamma, positive = axis.single(self.gamma), bool(self.positive)
        return self.kind(gamma, problem.margins.weight, positive=positive)

    def promises_more(self, whole: Problem, fits: Callable[[], Fits], risk: Matrix) -> bool:
        return ends_on_a_plateau(whole, fits, risk)

    def ends_at_saturation(self) -> bool:
        """One step can lead from the empty model to saturation, and the folds take it later."""
        return False

    def ends_once_turned(self, whole: Problem) -> bool:
        """One step can change the whole fit."""
        return False

    def describe(self, chosen: Chosen) -> Description:
        gammas = np.full(len(chosen.points), axis.single(self.gamma))
        return Description(ConcaveResult(chosen.lams, gammas))


@dataclass(frozen=True, eq=False, kw_only=True)
class MCP(ConcaveMethod):
    gamma: Numbers = 3.0

    name = "mcp"
    kind = MCPPenalty


@dataclass(frozen=True, eq=False, kw_only=True)
class SCAD(ConcaveMethod):
    gamma: Numbers = 3.7

    name = "scad"
    kind = SCADPenalty
