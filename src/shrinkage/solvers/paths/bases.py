"""A loss fitted to uncorrelated scores: those of a spectrum, or of a few components."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, column_squares
from shrinkage.design.problems.row_basis import RowBasis
from shrinkage.design.routes.objective import Objective
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.penalties.weights import BARRED
from shrinkage.runtime import memory
from shrinkage.runtime.devices import HOST
from shrinkage.solvers.paths.finish import from_cold
from shrinkage.solvers.paths.null import level_curvature, plain_weights
from shrinkage.solvers.paths.oracles.choose import forms_hessians
from shrinkage.solvers.solution import Solution

STEADYING = 1e-6  # of the null fit's curvature: the ridge on scores of variance 1
MOST_GAIN = 1e3  # of a standardised term in a score: its square magnifies a Hessian's rounding


def on_spectrum(problem: Objective, lams: Vector) -> Solution:
    """Ridge, in no more coordinates than there are rows. At λ = 0, the least ‖θ‖ that fits best."""
    rows, terms = problem.margins.rows, len(problem.live)
    asks = problem.share == 1 and problem.squared.device is HOST  # for a fold's too
    memory.require(
        4 * terms * problem.most_rank * asks,
        f"A basis for {terms:,} terms in {rows:,} rows",
        "Use fewer columns, or the lasso, which needs none.",
    )
    spectrum = problem.spectrum()
    ridges = np.outer(problem.design.unit**2 * problem.margins.weight / spectrum.values, lams)
    basis = spectrum.basis
    directions = basis.multiplied() if isinstance(basis, RowBasis) else basis
    return _fitted(problem, directions, spectrum.values, np.zeros_like(ridges), ridges, True)


def on_components(
    problem: Objective, directions: Matrix, squares: Vector, counts: Index
) -> Solution:
    """Each lane uses so many of the first scores. `directions` is (live terms, components)."""
    limits = BARRED * (np.arange(len(squares))[:, None] >= counts)
    ridges = np.full_like(limits, STEADYING * problem.margins.weight * level_curvature(problem))
    return _fitted(problem, directions, squares, limits, ridges, False)


def _fitted(
    problem: Objective,
    directions: Matrix,
    squares: Vector,
    limits: Matrix,
    ridges: Matrix,
    ridged: bool,
) -> Solution:
    units, weight, kept = problem.squared.units, problem.margins.weight, problem.kept_rank
    terms, basis = units.directions(problem.live, directions)
    basis *= np.sqrt(weight / squares)
    if units.kept is not None:
        basis = np.hstack([np.zeros((len(terms), kept)), basis])
        basis[np.searchsorted(terms, units.kept.terms), :kept] = np.sqrt(weight) * units.kept.factor
    scale = np.full(len(terms), problem.design.unit)
    coordinates = replace(
        problem.coordinates(terms), centre=units.centre[terms], scale=scale, basis=basis
    )
    coordinates = replace(coordinates, rotates=_is_best_rotated(problem, terms, basis))
    if not problem.loss.additive and not ridges.any():
        coordinates = _told_apart(problem, coordinates)
    if coordinates.basis is not basis:
        kept = min(kept, len(coordinates) - 1)
        limits = ridges = np.zeros((len(coordinates) - 1 - kept, limits.shape[1]))
    free = np.zeros((kept, limits.shape[1]))
    weights = plain_weights(problem, np.vstack([free, limits]), np.vstack([free, ridges]))
    earlier = problem.found.get("start")  # the same fit, under other arguments of the loss
    start = earlier.B if earlier and earlier.B.shape == weights.l1.shape else None
    found = from_cold(problem, coordinates, weights, start)
    shrunk = np.arange(len(coordinates) - 1) >= kept
    return Solution(
        problem, coordinates, found.B, weights, shrunk, found.kkt_residual, found.drifts, ridged
    )


def _is_best_rotated(problem: Objective, terms: Index, basis: Matrix) -> bool:
    """Where the rows are tall and far sparser than their scores, and no digits would be lost."""
    design, loss, count = problem.design, problem.loss, basis.shape[1]
    if not (loss.additive and loss.smooth and not loss.robust and problem.outputs == 1):
        return False
    if count <= max(100, 8 * design.entries / design.margins.rows):
        return False
    gains = np.abs(basis).max(axis=1) / problem.coordinates(terms).scale
    return forms_hessians(design, 1 + count) and bool(gains.max() < MOST_GAIN)


def _told_apart(problem: Objective, coordinates: Coordinates) -> Coordinates:
    """Without the directions that are constant in every risk set, as a stratum's indicator is."""
    assert coordinates.basis is not None
    job = partial(jobs.hessians, np.zeros((len(coordinates), 1, 1)))
    values, vectors = np.linalg.eigh(problem.total_of(job, coordinates)[0][1:, 1:])
    if not (flat := values <= 1e-11 * problem.margins.weight * level_curvature(problem)).any():
        return coordinates
    sizes = 1 / problem.coordinates(coordinates.terms).scale[:, None]
    idle, told = np.linalg.qr(sizes * coordinates.basis @ vectors[:, flat])[0], vectors[:, ~flat]
    problem.found["untold"] = coordinates.terms[column_squares(idle.T) > 1e-10]
    basis = sizes * coordinates.basis @ told
    return replace(coordinates, basis=(basis - idle @ (idle.T @ basis)) / sizes)
