"""A loss's own arguments where they are left out, such as θ or the cuts, by maximum likelihood.

Tuning is under those of a pilot fit, so that all folds and methods are judged by one loss. At the
point that is chosen, the arguments and β are then found together.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shrinkage.arrays import Array
from shrinkage.design.routes.objective import Objective
from shrinkage.design.workspace import Workspace
from shrinkage.errors import OptimalityWarning, SettingError, warn
from shrinkage.losses.estimated import Estimated
from shrinkage.messages import Argument
from shrinkage.methods.base import Method
from shrinkage.methods.glm import GLM
from shrinkage.methods.lasso import Lasso
from shrinkage.model.parts.coefficients import Leveled
from shrinkage.model.parts.path import Path
from shrinkage.runtime.threads import blas_for
from shrinkage.settings import Settings
from shrinkage.solvers.arguments import Profile, profile
from shrinkage.tuning.search import Curve, Search
from shrinkage.tuning.threshold import settle_threshold
from shrinkage.tuning.trial import Trial

TALL, MOST_TERMS = 10, 300  # rows a term, and terms: within these the pilot has no penalty
MOST_ROUNDS = 40
# What the next step may promise, in log likelihood for each unit of weight.
EXACT, ROUGH = 1e-15, 1e-5

Trying = Callable[[Workspace], Trial]


def settle(workspace: Workspace, settings: Settings, by_pilot: bool = True) -> None:
    """Give the workspace's loss any arguments that it lacks."""
    settle_threshold(workspace, settings)
    if not isinstance(loss := workspace.source.target.loss, Estimated):
        return
    if loss.has_levels and not settings.fit_intercept:
        raise SettingError(
            *("The cuts of ", Argument("family", loss.family), " are its intercepts, so "),
            *(Argument("fit_intercept", False), " is not offered."),
        )
    if loss.is_settled:
        return
    rows, classes = workspace.design.sample.batch, workspace.source.target.classes
    y, weights, count = (
        rows.responses[:, 0],
        rows.row_weights,
        len(classes.labels) if classes else 0,
    )
    if len(rows) < workspace.design.margins.rows:  # the sample may lack a rare class
        y, weights = np.r_[y, :count], np.r_[weights, np.full(count, weights.mean() / 2)]
    workspace.settle(loss.begun(y, weights, count))
    if by_pilot:
        workspace.settle(_likeliest(workspace, _pilot(workspace, settings), ROUGH)[0].loss)


def refitted(search: Search, workspace: Workspace) -> tuple[Search, Workspace, Trial | None]:
    """Under the arguments that are likeliest at the chosen point; and the fit there, if new."""
    loss = search.settings.loss
    if loss.is_settled or not isinstance(loss, Estimated):
        return search, workspace, None
    curve, point = _chosen(search)
    trying = _at(curve.method, search.settings, curve.grid[[point]])
    own, trial = _likeliest(workspace, trying, EXACT)
    curves = list(search.curves)
    if search.criterion and not search.settings.own_metric and loss.exponential and curve.trial:
        # A deviance has its origin from θ. What tuning measured is how far the risk lies above it.
        shift = (trial.deviance[0] - curve.trial.deviance[point]) / trial.whole.margins.weight
        for place, each in enumerate(curves):
            curves[place] = replace(each, estimate=each.estimate.raised(shift))
    if len(curve.grid) == 1:
        place = search.curves.index(curve)
        curves[place] = replace(curves[place], trial=trial)
    return replace(search, curves=curves), own, trial


def spliced(path: Path, point: int, final: Trial, shifts: bool) -> Path:
    """With the final fit at this point. The others stay as they were tuned."""
    assert path.coefficients is not None
    points, own = np.arange(len(path.grid))[:, None], final.fits.coefficients
    (support, theta), (used, values) = path.coefficients.at(points), own.at(points[:1])
    terms, levels = np.union1d(support, used), np.array(path.coefficients.levels_at(points))
    both = np.zeros((len(terms), len(points)))
    both[np.searchsorted(terms, support)], both[:, point] = theta[:, :, 0], 0
    both[np.searchsorted(terms, used), point] = values[:, 0, 0]
    levels[point] = own.levels_at(points[:1])
    change = (final.deviance[0, 0] - path.deviance[point]) * (shifts | (points[:, 0] == point))
    coefficients = Leveled((terms,), (both,), levels)
    return replace(path, coefficients=coefficients, deviance=(path.deviance.T + change).T)


def _chosen(search: Search) -> tuple[Curve, int]:
    chosen, paths = search.chosen[0], search.paths
    return search.curves[paths[chosen]], int(chosen - paths.searchsorted(paths[chosen]))


def _at(method: Method, settings: Settings, grid: Array) -> Trying:
    return lambda workspace: Trial(method, *method.stage(workspace, settings), grid)


def _pilot(workspace: Workspace, settings: Settings) -> Trying:
    margins = workspace.design.margins
    if margins.width <= min(margins.rows / TALL, MOST_TERMS) or margins.rows < 2 * TALL:
        return _at(GLM(), settings, np.zeros(1))
    plain = replace(settings, rule="min", metric="deviance", criterion="auto")
    criterion = "cv" if workspace.folds.cells > 1 else "bic"
    curve, point = _chosen(Search.run(Lasso(), plain, workspace, criterion))
    return _at(curve.method, plain, curve.grid[[point]])


def _likeliest(workspace: Workspace, trying: Trying, slack: float) -> tuple[Workspace, Trial]:
    before: tuple[Array, Array] | None = None
    start, known = None, dict[str, Array]()
    for _ in range(MOST_ROUNDS):
        trial, loss = trying(workspace), workspace.loss
        assert isinstance(trial.whole, Objective)
        assert isinstance(loss, Estimated)
        trial.whole.found |= {"start": start, **known}
        with blas_for(trial.design.work):
            found, start = profile(trial.whole, trial.fits), trial.fits.solution
        del trial.whole.found["start"]
        if loss.has_levels and "scales" in trial.whole.found:  # cuts hardly move a tolerance
            known["scales"] = trial.whole.found["scales"]
        hessian = found.hessian if found.is_exact or before is None else _secant(found, *before)
        own, step = slice(int(loss.has_levels), None), np.zeros(len(found.score))
        step[own] = np.linalg.lstsq(hessian[own, own], found.score[own])[0]
        near = slack if found.is_exact else max(slack, 1e-11)
        if step @ found.score <= near * trial.whole.margins.weight or loss.moved(step) == loss:
            return workspace, trial
        workspace = workspace.under(loss.moved(step))
        before = (step, found.score) if loss.has_levels else None
    if slack == EXACT:
        warn(OptimalityWarning(f"The arguments of {loss.family} were still moving at the end."))
    return workspace, trying(workspace)


def _secant(found: Profile, step: Array, score: Array) -> Array:
    """The last step tells how much β's following flattens the curve along it (BFGS)."""
    change, product = score - found.score, found.hessian @ step
    if not change @ step > 1e-3 * (product @ step):
        return found.hessian
    added = np.outer(change, change) / (change @ step)
    return np.asarray(found.hessian + added - np.outer(product, product) / (product @ step))
