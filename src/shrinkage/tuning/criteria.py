"""Risk from the training error and the degrees of freedom alone."""

from functools import partial

import numpy as np

from shrinkage.arrays import Index, Matrix, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.errors import SettingError
from shrinkage.messages import Argument, Message
from shrinkage.solvers.inference.dispersion import dispersion_to_select_by
from shrinkage.solvers.solution import Solution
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
        return _by_likelihood(trial, solution, criterion)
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


def _by_likelihood(trial: Trial, solution: Solution, criterion: str) -> Estimate:
    """The deviance is divided by the dispersion, as in QAIC.

    Where that is taken from the chosen fit, the two are found in turn, from the simplest fit on.
    A lone fit is left undivided, since its figure is only of use beside those of other models.
    """
    problem, fits = solution.problem, solution.shaped(solution.B)
    m = trial.exact_df(np.arange(len(trial.grid))) + problem.free_outputs * problem.intercept
    penalty = m[:, None] * (2 if criterion == "aic" else np.log(problem.margins.rows))
    risk, point, tried = trial.deviance + penalty, 0, set[int]()
    while len(m) > 1 and point not in tried:
        tried.add(point)
        found = dispersion_to_select_by(problem, solution.coordinates, fits[..., [point]], m[point])
        risk = trial.deviance / found.factor + penalty
        point = int(np.argmin(np.nan_to_num(risk, nan=np.inf)))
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
