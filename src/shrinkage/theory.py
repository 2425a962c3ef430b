"""The exact risk of ridge regression for a known truth."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.arguments import Scale, Shaped
from shrinkage.arrays import Vector, column_squares
from shrinkage.design.folds import no_folds
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError
from shrinkage.methods import axis
from shrinkage.settings import Settings
from shrinkage.table.intake.inputs import Inputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class RidgeRisk:
    """E‖β̂ − β‖² in the user's units. Each is a number, or has one entry for each λ given.

    Attributes:
        lam: The penalties, in the order given.
        bias2: The squared bias.
        variance: The sum of the coefficients' variances.
        risk: Their sum.
    """

    lam: float | Vector
    bias2: float | Vector
    variance: float | Vector
    risk: float | Vector

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The three curves against λ."""
        from shrinkage.report.plots.kinds import plot_bias_variance

        lam, bias2, variance = np.atleast_1d(self.lam, self.bias2, self.variance)
        return plot_bias_variance(lam, bias2, variance, ax)


def ridge_risk(
    X: ArrayLike | Shaped, beta: ArrayLike, sigma2: float, lam: ArrayLike, scale: Scale = "auto"
) -> RidgeRisk:
    """The bias and variance of `Ridge(lam, scale=scale)` for y = b₀ + Xβ + N(0, σ²)."""
    if axis.penalty("lam", lam).values is None or not sigma2 >= 0:
        raise SettingError("ridge_risk needs a lam, and a sigma2 that is not negative.")
    settings, truth, lams = Settings(scale=scale), np.asarray(beta, float), np.asarray(lam, float)
    inputs = Inputs(X, np.zeros(np.shape(X)[0]))  # type: ignore[arg-type]
    workspace = Workspace.open(inputs, settings, lambda source: Workspace(source, no_folds(), 0))
    whole = workspace.design.whole(workspace.scaling(settings, workspace.design, reference=False))
    if truth.shape != (whole.margins.width,):
        raise SettingError(f"beta needs one entry for each of the {whole.margins.width:,} terms.")
    spectrum = whole.spectrum()
    multiplier, basis = whole.units.multiplier[spectrum.support], np.asarray(spectrum.basis)
    directions = np.zeros((len(truth), len(spectrum.values)))
    directions[spectrum.support] = multiplier[:, None] * basis
    along = (truth[spectrum.support] / multiplier) @ basis
    gains = 1 / (spectrum.values + lams.reshape(-1, 1))
    bias2: Vector = column_squares(
        directions @ (gains * spectrum.values * along).T - truth[:, None]
    )
    variance = sigma2 * (gains**2 * spectrum.values) @ column_squares(directions)
    return RidgeRisk(
        *(each.reshape(lams.shape)[()] for each in (lams, bias2, variance, bias2 + variance))
    )
