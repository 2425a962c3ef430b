"""The fit with only an intercept and the kept columns, from which every path sets out."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Borrowed, Objective
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.jobs import deviances
from shrinkage.design.sweeps.rows import Rows
from shrinkage.penalties.weights import BARRED, PenaltyWeights
from shrinkage.solvers.paths import primal_dual
from shrinkage.solvers.paths.newton import Newton
from shrinkage.solvers.paths.oracles.choose import oracle_of
from shrinkage.solvers.simplex.vertices import evened, vertices

SATURATED = 0.01
ABSENT = 0.01  # rows' worth of ridge on the intercepts, where a training set lacks a class


@dataclass(frozen=True, eq=False)
class Null:
    B: Array  # in the coordinates of the kept terms
    cross: Matrix  # (terms, outputs): −½ the gradient, in θ
    total: Vector  # Σwr², for each output
    curvature: float  # of the average row


def linearised(problem: Problem) -> tuple[Problem, float]:
    """Least squares on the null fit's residuals, and the curvature that G lacks there."""
    if not isinstance(problem, Objective):
        return problem, 1.0
    null = null_fit(problem)
    return Borrowed(problem.squared, null.cross, null.total), null.curvature


def null_fit(problem: Objective) -> Null:
    if problem.found.get("null") is None:
        plain = _is_level_exact(problem) and not len(problem.kept)
        problem.found["null"] = _by_means(problem) if plain else _by_rows(problem)
    null: Null = problem.found["null"]
    return null


def null_deviance(problem: Objective) -> float:
    """Of the fit with no terms at all, not even kept ones."""
    B, nothing = level(problem)[None, :, None], np.empty(0, int)
    if problem.intercept and not _is_level_exact(problem):
        B = _unpenalised(problem, nothing) if len(problem.kept) else null_fit(problem).B
    return float(problem.total_of(partial(deviances, B), problem.coordinates(nothing))[0][0])


def is_saturated(problem: Problem, coordinates: Coordinates, B: Matrix) -> bool:
    """Whether one lane has removed all but a hundredth of the deviance that any fit could."""
    if not isinstance(problem, Objective) or not (
        problem.loss.classes or not problem.loss.additive
    ):
        return False
    both = np.hstack([B, from_level(problem, len(coordinates))]).reshape(len(coordinates), -1, 2)
    sets = problem.design.sets(problem.train)
    own, null = problem.total_of(partial(deviances, both), coordinates)[0] - (
        sets.least_deviance() if sets else 0
    )
    return bool(own < SATURATED * null)


def level(problem: Objective) -> Vector:
    """An intercept that is safe to start from: with no offset, that of the fit with no terms."""
    if not problem.intercept or problem.loss.robust:
        return np.zeros(problem.outputs)
    loss, mean = problem.loss, problem.mean
    if problem.lacks_an_outcome:
        rows = problem.margins.rows
        mean = (rows * mean + problem.whole.mean) / (rows + 1)
    eta, sample = loss.link(mean), problem.design.sample.batch
    if (offsets := sample.offsets) is not None:
        top = offsets.max()
        eta = eta - (
            top + np.log(np.exp(offsets - top).mean()) if loss.logarithmic else np.median(offsets)
        )
    return eta - eta.mean() if loss.coupled else eta


def intercept_weights(problem: Objective) -> tuple[float, float]:
    """Its L1 and ridge weights."""
    ridge = ABSENT * problem.lacks_an_outcome * problem.margins.weight / problem.margins.rows
    return (0.0, ridge) if problem.intercept else (BARRED, 0.0)


def plain_weights(problem: Objective, l1: Matrix, ridge: Matrix) -> PenaltyWeights:
    """From those of the coordinates after the intercept, each (coordinates, lanes)."""
    l1 = np.where(np.isinf(ridge), BARRED, l1)
    own = PenaltyWeights(l1, np.where(l1 == BARRED, 0, ridge))
    return own.after_intercept(*intercept_weights(problem), problem.outputs, problem.loss.coupled)


def kkt_scale(whole: Objective, coordinates: Coordinates) -> Matrix:
    """For each coordinate, the size of the gradient at the null fit: λ_max, in its units."""
    if "scales" not in whole.found:
        null, weight, live = null_fit(whole), whole.margins.weight, whole.live
        scores = np.abs(null.cross[live]).max(axis=1)
        to_theta, factors = whole.to_theta(live), np.sqrt(whole.scaling.factors[live])
        # Rounding sets a floor, for a y that no column explains.
        unit = whole.design.unit
        floor = (
            1e-4 * unit * max(np.sqrt(weight * null.total.max()), weight * null.curvature * unit)
        )
        top = (scores * to_theta).max(initial=floor)
        scales = np.full(whole.margins.width + 1, top)
        scales[live] = np.clip((scores / factors).max(initial=0) * to_theta * factors, floor, top)
        whole.found["scales"] = scales
    own = coordinates.terms if coordinates.basis is None else np.full(len(coordinates) - 1, -1)
    return np.repeat(whole.found["scales"][np.append(-1, own)], whole.outputs)[:, None]


def level_curvature(problem: Objective) -> float:
    """Of the average row, were every mean the same, for a step of 1 in a coordinate."""
    mean = (problem.whole if problem.lacks_an_outcome else problem).mean[None, :, None]
    if not problem.loss.additive:
        return float(mean.mean())
    h = problem.loss.information(problem.loss.link(mean))
    return problem.design.unit**2 * float(np.mean(h * (1 - h) if problem.loss.coupled else h))


def from_level(problem: Objective, coordinates: int) -> Matrix:
    """A flat B of one lane, with only the intercept."""
    B = np.zeros((coordinates * problem.outputs, 1))
    B[: problem.outputs, 0] = level(problem)
    return B


def _is_level_exact(problem: Objective) -> bool:
    plain = problem.intercept and problem.design.sample.batch.offset is None
    return plain and problem.loss.exponential and not problem.lacks_an_outcome


def _by_means(problem: Objective) -> Null:
    """Each residual is then a fixed multiple of y − ȳ, so the summaries hold all that is needed."""
    eta, mean = level(problem)[None, :, None], problem.mean[None, :, None]
    multiple = (problem.loss.derivatives(eta, 2 * mean)[0] / mean)[0, :, 0]
    cross, total = multiple * problem.squared.cross, multiple**2 * problem.squared.total
    return Null(eta, cross, total, level_curvature(problem))


def _at_vertex(problem: Objective, terms: Index) -> tuple[Array, Vector]:
    """A quantile's fit to these terms, and each row's score there."""
    rows = problem.design.held_rows(problem.coordinates(terms), problem.train, problem.scaling)
    free = np.zeros((len(terms), 1))
    B, _, scores = vertices(rows, plain_weights(problem, free, free))
    return B[:, None], evened(rows, B[:, 0], scores)


def _unpenalised(problem: Objective, terms: Index) -> Array:
    if not problem.loss.smooth:
        return _at_vertex(problem, terms)[0]
    coordinates, design = problem.coordinates(terms), problem.design
    free, start = np.zeros((len(terms), 1)), from_level(problem, len(coordinates))
    scale = np.full_like(start, 1e-3 * problem.margins.weight * level_curvature(problem))
    oracle = oracle_of(design, [problem.train], problem.scaling, coordinates)
    newton = Newton.begun(oracle, plain_weights(problem, free, free), scale, start, start)
    if problem.loss.robust:
        primal_dual.exactly(newton, np.zeros(1, int))
    else:
        newton.exactly(always_stale=True)
    return newton.point.reshape(len(coordinates), -1, 1)


def _by_rows(problem: Objective) -> Null:
    terms = np.union1d(problem.kept, problem.live)
    coordinates = problem.coordinates(terms)
    if problem.loss.smooth:
        B = _unpenalised(problem, problem.kept)
        padded = np.zeros((len(coordinates), *B.shape[1:]))
        padded[np.append(0, 1 + np.searchsorted(terms, problem.kept))] = B
        job = partial(_at_null, padded)
        gradient, total, curvature = problem.total_of(job, coordinates, 4)
    else:
        B, scores = _at_vertex(problem, problem.kept)
        rows = problem.design.held_rows(coordinates, problem.train, problem.scaling)
        residual, curvature = scores[:, None, None], problem.margins.weight
        gradient, total = rows.back(residual), (residual**2 / rows.weights).sum(axis=(0, 2))
    cross = np.zeros((problem.margins.width, problem.outputs))
    cross[terms] = gradient[1:, :, 0] / coordinates.scale[:, None]
    cross *= problem.squared.units.multiplier[:, None]
    least = 1e-6 * level_curvature(problem) / coordinates.unit**2
    return Null(B, cross, total, max(curvature / problem.margins.weight, least))


def _at_null(B: Array, rows: Rows) -> tuple[Any, ...]:
    residual, h = rows.slopes(B)
    own = rows.amounts(h)
    return (
        rows.back(residual),
        (residual**2 / rows.weights).sum(axis=(0, 2)),
        np.asarray(own.sum(0)).mean(),
    )
