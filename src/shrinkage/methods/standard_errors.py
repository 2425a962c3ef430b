"""Which standard errors a fit with no penalty gets, and what is then said of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shrinkage.arguments import Errors
from shrinkage.arrays import Array, Matrix
from shrinkage.errors import DataWarning
from shrinkage.messages import Argument
from shrinkage.methods.base import Chosen
from shrinkage.solvers.inference.dispersion import has_whole_weights
from shrinkage.solvers.inference.influence import Influence
from shrinkage.solvers.inference.sandwich import FEW, Variances, sandwich
from shrinkage.solvers.inference.unequal_spread import has_unequal_spread


@dataclass(frozen=True)
class Choice:
    kind: Literal["classical", "robust", "cluster"]
    reason: str | None = None  # why "auto" is not classical, to follow "because"

    def variances(self, chosen: Chosen, influence: Influence, dof: float) -> Variances:
        """Of a kind other than the classical. One that was asked for by name is the textbook's."""
        return sandwich(chosen.design, influence, dof, self.kind == "cluster", bool(self.reason))

    def cautions(self, chosen: Chosen, dof: float) -> tuple[DataWarning, ...]:
        """A comparison shows no standard errors, and has the groups for its folds."""
        if self.kind == "cluster":
            if dof + 1 >= FEW or (self.reason and (chosen.compared or not _is_grouped(chosen))):
                return ()
            few = f"With only {dof + 1:.0f} groups, clustered standard errors tend to be too small."
            return (DataWarning(few),)
        if self.kind == "robust" or not _is_grouped(chosen) or chosen.compared:
            return ()
        return (
            DataWarning(
                "These standard errors take the rows as independent, and so may be far too small "
                "for rows in groups. Pass ",
                *(Argument("errors", "cluster"), "."),
            ),
        )


def choose_errors(asked: Errors, chosen: Chosen, misfit: Callable[[], str | None]) -> Choice:
    """`misfit` tells how the residuals are at odds with the classical errors, if they are."""
    if asked != "auto":
        return Choice(asked)
    if _is_grouped(chosen):
        return Choice("cluster", "the rows are in groups")
    source = chosen.design.source
    if source.groups is None and source.times is not None and len(source.times.values) >= FEW:
        return Choice("cluster", "rows that are near in time may be alike")
    reason = misfit() if has_whole_weights(chosen.design) else "the weights are not whole"
    return Choice("robust" if reason else "classical", reason)


def unequal_spread(chosen: Chosen, influence: Influence) -> str | None:
    found = has_unequal_spread(influence, chosen.design.sample.batch)
    return "the spread of the residuals is unequal" if found else None


def of_terms(chosen: Chosen, joint: Matrix | None, stderr: Matrix) -> Array | None:
    """From the readings' covariance to `cov_`. Their `stderr` begins with the intercept's."""
    if joint is None:
        return None
    problem, unknown = chosen.problem, np.isnan(stderr).ravel()
    references = chosen.design.source.schema.references(problem.scaling.intercept)
    joint = np.where(unknown[:, None] | unknown, np.nan, joint).reshape(*stderr.shape * 2)
    terms = 1 + np.flatnonzero(~references)
    own = joint[terms][:, :, terms].transpose(1, 0, 3, 2)
    return own[0, :, 0] if len(own) == 1 else np.ascontiguousarray(own)


def _is_grouped(chosen: Chosen) -> bool:
    return len(chosen.design.source.groups or ()) > 1
