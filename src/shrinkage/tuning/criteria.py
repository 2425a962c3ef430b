"""Risk from the training error and the degrees of freedom alone."""

from functools import partial

import numpy as np

from shrinkage.arrays import Index, Matrix, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.errors import SettingError
from shrinkage.messages import Argument, Message
from shrinkage.tuning.trial import Estimate, Trial

_BY_FOLDS = Message(Argument("criterion", "cv"), ".")


def by_formula(trial: Trial, criterion: str) -> Estimate:
    whole = trial.whole
    if not trial.fits.exact_df:
        raise SettingError(
            Argument("criterion", criterion),
            " needs exact degrees of freedom, which a sparse matrix this large does not give. Use ",
            _BY_FOLDS,
        )
    if (solution := trial.fits.solution) is not None:
        return _by_likelihood(
            trial, solution.problem.free_outputs * solution.problem.intercept, criterion
        )
    n, rss, m = whole.margins.rows, trial.deviance, trial.df + whole.scaling.intercept
    slack = np.where(m < n * (1 - 1e-12), 1 - m / n, 0)
    if criterion == "gcv":
        risk = ratio(rss / n, slack**2, otherwise=np.inf)
    else:
        spare = _spare_rows(whole, criterion)
        fit = n * np.log(np.maximum(rss / n, np.finfo(float).tiny))
        if criterion == "cp":
            risk = (rss + 2 * m * whole.spectrum().leftover / spare) / n
        else:
            risk = fit + m * (2 if criterion == "aic" else np.log(n))

    def errors_at(points: Index) -> Matrix:
        """No row is held out, so residuals are enlarged as GCV does, by the average leverage."""
        residuals = trial.residuals(trial.design.sample.batch, points)
        return ratio(residuals, np.take_along_axis(slack, points[None], 0), otherwise=np.nan)

    return Estimate(risk, np.full_like(risk, np.nan), errors_at)


def _by_likelihood(trial: Trial, intercepts: int, criterion: str) -> Estimate:
    whole = trial.whole
    m = trial.exact_df(np.arange(len(trial.grid)))[:, None] + intercepts
    risk = trial.deviance + m * (2 if criterion == "aic" else np.log(whole.margins.rows))
    return Estimate(
        risk, np.full_like(risk, np.nan), partial(trial.residuals, trial.design.sample.batch)
    )


def _spare_rows(whole: Problem, criterion: str) -> int:
    """The residual degrees of freedom of the full least-squares fit."""
    spare = whole.free_rows - len(whole.live)
    if criterion == "cp" if spare > 0 else whole.decomposable:
        spare = whole.free_rows - len(whole.spectrum().values)
    if spare <= 0:
        raise SettingError(
            Argument("criterion", criterion),
            " would choose to interpolate: the columns can fit all "
            f"{whole.margins.rows:,} rows exactly. Use ",
            _BY_FOLDS,
        )
    return spare
