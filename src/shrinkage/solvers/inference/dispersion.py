"""How many times more a score varies than its family says, where the family fixes that.

Counts and shares may be overdispersed. Weights that are not whole count nothing, so their scale
says nothing of how much is known. Either way, the factor is Rao and Scott's design effect.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from shrinkage.arrays import Array, ratio
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.objective import Objective
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.rows import Rows
from shrinkage.solvers.paths.bases import on_spectrum

SIGNIFICANCE = 0.05
# Times the classical variance: with less, a test at 5% errs at most 6.2% of the time.
MATERIAL = 1.1
MOST_TERMS = 200  # with more, fitting them all would cost more than choosing among them


class Dispersion(NamedTuple):
    factor: float
    dof: float = np.inf  # of its estimate


def has_whole_weights(design: Design) -> bool:
    return _is_whole(design.sample.batch.row_weights)


def weights_are_repeats(design: Design) -> bool:
    """Beside shares or rates, a weight is instead the trials or exposure of a single row."""
    return (
        design.source.target.loss.known_dispersion
        and has_whole_weights(design)
        and _is_whole(design.sample.batch.responses)
    )


def can_be_overdispersed(design: Design) -> bool:
    """The mean of a label or an event settles its variance."""
    target = design.source.target
    return target.loss.additive and (target.classes is None or target.classes.shares)


def dispersion_at(
    problem: Objective, coordinates: Coordinates, B: Array, fitted: float
) -> Dispersion | None:
    """Of counts or shares about a fit of so many coefficients. None where the family holds."""
    job = partial(_sums, B, weights_are_repeats(problem.design))
    rows, seen, expected, squares, pearson, inverses = problem.total_of(job, coordinates)
    if not (spare := rows - fitted) > 0 or not squares > 0:
        return None
    found = Dispersion(float(seen / expected * rows / spare), expected**2 / squares * spare / rows)
    if not has_whole_weights(problem.design):
        return found
    # Dean and Lawless's test suits small counts, and Pearson's those of very different sizes.
    plain = Dispersion(pearson / spare, spare / (1 + inverses / (2 * rows)))
    chance = min(chdtrc(each.dof, each.dof * each.factor) for each in (found, plain))
    return found if found.factor > MATERIAL and chance < SIGNIFICANCE / 2 else None


def dispersion_to_select_by(
    problem: Objective, coordinates: Coordinates, B: Array, fitted: float
) -> Dispersion:
    """From the fit to all the terms where there is room for it, and otherwise from this one.

    An effect that a fit leaves out looks like dispersion.
    """
    if not can_be_overdispersed(problem.design):
        weights = problem.design.sample.batch.row_weights
        return Dispersion(1.0 if _is_whole(weights) else weights @ weights / weights.sum())
    if len(problem.live) > min(MOST_TERMS, 0.75 * problem.free_rows):
        return dispersion_at(problem, coordinates, B, fitted) or Dispersion(1.0)
    if "dispersion" not in problem.found:
        full = on_spectrum(problem, np.zeros(1))
        fitted = len(full.coordinates) - 1 + problem.intercept
        found = dispersion_at(problem, full.coordinates, full.shaped(full.B), fitted)
        problem.found["dispersion"] = found or Dispersion(1.0)
    known: Dispersion = problem.found["dispersion"]
    return known


def _sums(B: Array, repeats: bool, rows: Rows) -> tuple[Any, ...]:
    scores, h = rows.slopes(B)
    copies = rows.weights if repeats else 0 * rows.weights + 1
    squares, variances = (scores / copies) ** 2, np.maximum(rows.weights * h / copies, 1e-100)
    terms = 1, squares, variances, variances**2, squares / variances, 1 / variances
    return tuple(np.sum(copies * each) for each in terms)


def _is_whole(values: Array) -> bool:
    return bool(np.all(ratio(np.abs(values - np.round(values)), np.abs(values)) < 1e-9))
