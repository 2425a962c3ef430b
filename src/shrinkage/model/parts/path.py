"""A family of fits, and the risk curve that chose among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkage.arrays import Array, Index
from shrinkage.errors import SettingError
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.model.parts.units import Units


@dataclass(frozen=True, eq=False)
class Path:
    """The whole family of fits to all the rows, simplest first.

    With a two-dimensional y, everything but `grid` has the responses as its second axis.
    For a multinomial fit, `coef` and `intercept` have the classes there.

    Attributes:
        argument: The name of the argument that `grid` holds values of.
        grid: One value a fit.
        df: Effective degrees of freedom, without the intercept.
        deviance: The weighted sum of the loss over the rows.
    """

    argument: str
    grid: Array
    df: Array
    deviance: Array
    units: Units
    terms: Index  # those of the encoded terms that the model reports
    coefficients: Coefficients | None  # None in a loaded model whose path was too large to save

    @property
    def rss(self) -> Array:
        """The deviance, which under squared error is the residual sum of squares."""
        return self.deviance

    @cached_property
    def coef(self) -> Array:
        """(grid, terms), in the user's units. It is worked out when first asked for."""
        return self._shaped(np.concatenate([self._spread(*run) for run in self._runs()]))

    @cached_property
    def intercept(self) -> Array:
        """One for each fit."""
        intercepts = np.concatenate([self.units.intercepts(*run) for run in self._runs()])
        assert self.coefficients is not None
        levels = self.coefficients.levels_at(np.arange(len(self.grid))[:, None])
        return self._shaped(intercepts + levels)

    def _runs(self) -> list[tuple[Index, Array]]:
        if self.coefficients is None:
            raise SettingError("This path's coefficients were too many to save. Refit to see them.")
        return [self.units.coefficients(*run) for run in self.coefficients.runs()]

    def _spread(self, support: Index, beta: Array) -> Array:
        full = np.zeros((*beta.shape[1:], len(self.units.centre)))
        full[..., support] = np.moveaxis(beta, 0, -1)
        return full[..., self.terms]

    def _shaped(self, values: Array) -> Array:
        return values[:, 0] if self.df.ndim == 1 == values.shape[1] else values


@dataclass(frozen=True, eq=False)
class Tuning:
    """The estimated risk at each point of the grid, simplest first.

    Attributes:
        criterion: `"cv"`, `"loo"`, `"alo"`, `"gcv"`, `"aic"`, `"bic"` or `"cp"`.
        rule: `"min"` or `"1se"`.
        arguments: The names of what was tuned: one, or two for a grid of shape (points, 2).
        grid: The values tried.
        risk: One for each point, or (points, responses) for a two-dimensional y.
        stderr: The standard error of `risk`; NaN for a criterion that holds out no rows.
        chosen: The index of the point that was fitted; one a response for a two-dimensional y.
    """

    criterion: str
    rule: str
    arguments: tuple[str, ...]
    grid: Array
    risk: Array
    stderr: Array
    chosen: int | Index
