"""Where an automatic grid ends early: at a fit that is all but exact, or once the risk turns."""

import numpy as np

from shrinkage.arrays import Array, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.family import SurvivalDesign
from shrinkage.design.routes.objective import Objective
from shrinkage.solvers.choose import FEW_TERMS
from shrinkage.solvers.paths.null import SATURATED, linearised
from shrinkage.tuning.trial import Estimate, Trial, standard_error

PAST_SATURATION = 0.5  # of that λ: the folds have caught up by then, and further fits are dear
TALL_SATURATED = 0.002  # of the null deviance: there the risk falls with it, in cheap fits
NEARLY_EXACT = 0.15  # of the null deviance
STRETCH = 10  # points: the risk is looked at after each
OF_THE_GAIN = 0.1  # a rise matters if it is this share of the fall to the least risk,
LEAST_RISE, RISE = 0.002, 0.02  # held between these shares of that risk
SETTLED = 2e-5  # of that risk: how little the deviance falls over a stretch, once the fit is still


def until_saturated(trial: Trial, grid: Array, continuous: bool) -> int | None:
    """The points to keep, if a fit to labels or events is all but exact in the trial's part."""
    design, least = trial.design, 0.0
    if isinstance(design, SurvivalDesign):
        least = design.sets(design.everything).least_deviance()
    elif (classes := design.source.target.classes) is None or classes.shares:
        return None
    goes_on = continuous and trial.method.ends_at_saturation() and _is_tall(trial.whole)
    share = TALL_SATURATED if goes_on else SATURATED
    exact = trial.deviance[:, 0] - least < share * (trial.deviance[0, 0] - least)
    if not exact.any():
        return None
    first = int(exact.argmax())
    if trial.method.ends_at_saturation():
        return first + (not continuous)
    return int(np.count_nonzero(grid >= PAST_SATURATION * grid[first])) if continuous else None


def until_turned(trial: Trial, estimate: Estimate) -> int | None:
    """The points to keep, if the risk has clearly turned.

    It must have risen at every point of a stretch, by enough to matter, and by two standard errors
    of the folds' own rises. Or the fit has settled, with the risk above its least and not on its
    way down. Either way, nothing that is still held back may be able to win the rise back.
    """
    whole, by_split = trial.whole, estimate.by_split
    if by_split is None or by_split.shape[2] > 1 or not trial.method.ends_once_turned(whole):
        return None
    if _is_tall(whole) and not isinstance(whole, Objective):  # the rest then costs nothing
        return None
    risk, by_split = estimate.risk[:, 0], by_split[~np.isnan(by_split[:, 0, 0]), :, 0]
    for count in range(2 * STRETCH, len(risk) + 1, STRETCH):
        best, last = int(risk[:count].argmin()), count - 1
        if not np.isfinite(risk[:count]).all():
            break
        rise, size = risk[last] - risk[best], size_of_risk(trial.design) or risk[best]
        first, rose = last - STRETCH, (np.diff(risk[last - STRETCH : count]) > 0).all()
        moved = np.ptp(trial.deviance[first:count]) / whole.margins.weight
        falling = max(risk[first] - risk[last], 0) + SETTLED * size
        has_settled = _is_tall(whole) and moved < SETTLED * size and rise > 3 * falling
        least = np.clip(OF_THE_GAIN * (risk[0] - risk[best]), LEAST_RISE * size, RISE * size)
        # A fit that is nearly exact has little left to learn, and the folds' risks part widely.
        noise = standard_error(by_split[:, last] - by_split[:, best]) * (
            not _is_nearly_exact(trial, last)
        )
        has_turned = rose and rise > max(least, 2 * noise)
        if (has_turned or has_settled) and _most_to_gain(trial, last) < rise:
            return count
    return None


def _is_tall(whole: Problem) -> bool:
    """With so few terms that their cross-products cost little beside the path."""
    is_few = not whole.large if isinstance(whole, Objective) else len(whole.live) <= FEW_TERMS
    return is_few and len(whole.live) < whole.free_rows


def _is_nearly_exact(trial: Trial, point: int) -> bool:
    classes = trial.design.source.target.classes
    return classes is not None and bool(
        trial.deviance[point, 0] < NEARLY_EXACT * trial.deviance[0, 0]
    )


def size_of_risk(design: Design | None) -> float | None:
    """Cox's risk has an arbitrary origin. Two an event is about what the other losses have."""
    return 2 * float(design.margins.mean[-1]) if isinstance(design, SurvivalDesign) else None


def _most_to_gain(trial: Trial, point: int) -> float:
    """About how far the mean deviance could still fall, by score tests at the null fit.

    On tall data they are of the principal directions, as far as the penalty still shrinks each.
    Otherwise they are of the terms that have not entered. Each is less what luck would show.
    """
    (problem, curvature), live = linearised(trial.whole), trial.whole.live
    luck = 4 * np.log(1 + len(live)) * problem.total.sum() / curvature / problem.margins.rows
    if not _is_tall(trial.whole):
        # At the fit, the penalty has kept each such term's gradient within λ/2.
        most = problem.scaling.factors * trial.grid[point] ** 2 / 4
        scores = ratio(
            np.minimum((problem.cross**2).sum(axis=1), most), curvature * problem.diagonal
        )
        scores[trial.fits.coefficients.at(np.arange(point + 1)[:, None])[0]] = 0
        return float(scores.max(initial=0) - luck) / problem.margins.weight
    spectrum, lam = problem.spectrum(np.inf), trial.grid[point]
    real = spectrum.values > 1e-10 * spectrum.values[0]
    values, vectors = curvature * spectrum.values[real], np.asarray(spectrum.basis)[:, real]
    sizes = np.linalg.norm(spectrum.cross[real], axis=1)
    shrunk = lam / (lam + values)
    if (penalty_on := trial.method.penalty_along()) and penalty_on(trial.whole).selects:
        shrunk = ratio(lam * np.abs(vectors).sum(axis=0), 2 * sizes, 1)
    gains = (sizes**2 / values - luck).clip(0) * np.minimum(shrunk, 1) ** 2
    return float(gains.sum()) / problem.margins.weight
