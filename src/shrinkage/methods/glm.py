"""Any family with no penalty, and its table of errors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import eye_array, kron
from scipy.special import stdtr

from shrinkage.arrays import Array, Matrix, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.decompose import inverse_root
from shrinkage.design.routes.objective import Objective
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.least_squares import LeastSquares, dependent_terms, rank_cautions
from shrinkage.methods.standard_errors import choose_errors, of_terms, unequal_spread
from shrinkage.model.parts.results import GLMResult
from shrinkage.solvers.arguments import totals
from shrinkage.solvers.inference.dispersion import (
    can_be_overdispersed,
    dispersion_at,
    weights_are_repeats,
)
from shrinkage.solvers.inference.influence import Influence
from shrinkage.solvers.inference.information import information, observed_information
from shrinkage.solvers.inference.sandwich import MOST_JOINT
from shrinkage.solvers.paths.bases import on_spectrum
from shrinkage.solvers.solution import Solution

FEW_EVENTS = 10  # a coefficient


@dataclass(frozen=True, eq=False)
class GLM(LeastSquares):
    name = "glm"
    any_family = exact_quantiles = True
    criteria = (*LeastSquares.criteria, "alo")

    def path(self, problem: Problem, grid: Array) -> Fits:
        if not isinstance(problem, Objective):
            return super().path(problem, grid)
        return Fits.of(
            on_spectrum(problem, np.zeros(1)),
        )

    def describe(self, chosen: Chosen) -> Description:
        if (solution := chosen.fits.solution) is None:
            return super().describe(chosen)
        problem, coordinates = solution.problem, solution.coordinates
        B, rank = solution.shaped(solution.B), len(coordinates) - 1
        spare = problem.margins.rows - problem.intercept - rank
        loss, repeats = problem.loss, self.errors == "auto" and weights_are_repeats(problem.design)

        # Each row of `readings` gives the intercept, or a term's β, from the coordinates.
        assert coordinates.basis is not None
        slopes = np.pad(coordinates.basis * coordinates.scale[:, None], ((0, 0), (1, 0)))
        readings = np.zeros((1 + problem.margins.width, len(coordinates)))
        readings[0], readings[1 + coordinates.terms] = -coordinates.centre @ slopes, slopes
        readings[0, 0] = coordinates.unit
        readings[0] *= problem.intercept

        beta, width = readings[1:] @ B[:, :, 0], len(readings)
        if loss.has_levels:
            (curvature, readings), dispersion = _with_levels(solution, readings), 1.0
        else:
            curvature, dispersion = information(solution, spare)
        influence, parts = _influence(solution, curvature, readings, repeats)
        flat = parts.reshape(len(parts) * B.shape[1], parts.shape[2])
        dof = np.inf if loss.known_dispersion else spare
        with np.errstate(over="ignore", invalid="ignore"):  # with no curvature, they are infinite
            variances = dispersion * (parts**2).sum(axis=2)
            joint = dispersion * flat @ flat.T if len(flat) <= MOST_JOINT else None
        choice = choose_errors(self.errors, chosen, lambda: _misfit(chosen, solution, influence))
        if not loss.smooth and choice.kind == "classical":  # a quantile has no other
            choice = replace(choice, kind="robust")
        if choice.kind != "classical" and curvature.any():
            if loss.smooth and (loss.robust or (choice.reason and not loss.known_dispersion)):
                influence = _influence(solution, observed_information(solution), readings, False)[0]
                influence = replace(influence, observed=True)
            left = problem.margins.rows - problem.free_outputs * (problem.intercept + rank)
            variances, groups, joint = choice.variances(chosen, influence, left)
            dof = groups if choice.kind == "cluster" else dof
        stderr = np.sqrt(variances)
        dependent = dependent_terms(problem.squared, np.asarray(problem.spectrum().basis))
        dependent[problem.found.get("untold", [])] = True
        stderr[1:width][dependent] = stderr[1 + solution.separating(0)] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            tvalues = (beta / stderr[1:width]).T
        pvalues = 2 * stdtr(dof, -abs(tvalues))
        result = GLMResult(
            *(dispersion, stderr[0], stderr[1:width].T, tvalues, pvalues, rank, float(dof)),
            *(choice.kind, choice.reason, of_terms(chosen, joint, stderr)),
            stderr[width:, 0] if loss.has_levels else None,
        )
        cautions = rank_cautions(chosen, dependent, rank) + choice.cautions(chosen, dof)
        return Description(result, cautions=cautions)


def _with_levels(solution: Solution, readings: Matrix) -> tuple[Matrix, Matrix]:
    """The observed information and the readings, with the loss's levels after the coordinates.

    The intercept stands for the first level, and each level is read net of it.
    """
    _, cross, own = totals(solution.problem, solution.coordinates, solution.shaped(solution.B))
    cross, count = cross[:, 1:], len(own)
    curvature = np.block([[observed_information(solution), cross], [cross.T, own[1:, 1:]]])
    levels = np.hstack([-readings[[0] * count], np.eye(count)[:, 1:]])
    readings = np.pad(readings, ((0, 0), (0, count - 1)))
    readings[0] = 0
    return curvature, np.vstack([readings, levels])


def _misfit(chosen: Chosen, solution: Solution, influence: Influence) -> str | None:
    problem = solution.problem
    if not (influence.by_residuals and can_be_overdispersed(problem.design)):
        return None
    if not problem.loss.scale_free:  # its own argument is the dispersion
        return None
    if problem.loss.known_dispersion:
        fitted = len(solution.coordinates) - 1 + problem.intercept
        if found := dispersion_at(problem, solution.coordinates, influence.B, fitted):
            what = "shares" if problem.loss.classes else "counts"
            return f"the {what} are overdispersed, by a factor of {found.factor:,.1f}"
    return unequal_spread(chosen, influence)


def _influence(
    solution: Solution, curvature: Matrix, readings: Matrix, repeats: bool
) -> tuple[Influence, Array]:
    """Of a row on the readings; and a factor of their covariance, at a dispersion of 1."""
    loss, B = solution.problem.loss, solution.shaped(solution.B)
    factor = _inverse_factor(solution, curvature)
    parts = np.tensordot(readings, factor, 1)
    influence = Influence(loss, solution.coordinates, B, np.tensordot(factor, parts, (2, 2)))
    if loss.has_levels or not (factor.size and loss.smooth):
        return influence, parts
    if loss.additive and not loss.coupled:
        matrix = np.ascontiguousarray(influence.matrix[:, 0, :, 0])
        influence = replace(influence, matrix=matrix, factor=factor[:, 0], repeats=repeats)
    elif loss.coupled or _has_few_events(solution):
        influence = replace(influence, factor=factor)
    return influence, parts


def _has_few_events(solution: Solution) -> bool:
    """By Kish's count. With more, Cox's robust errors hold as R gives them, with no leverages."""
    problem = solution.problem
    sample = problem.design.sample.batch
    weights = sample.row_weights * sample.responses[:, -1]
    events = ratio(weights.sum() ** 2, weights @ weights) * problem.margins.rows / len(sample)
    return bool(events < FEW_EVENTS * (len(solution.coordinates) - 1))


def _inverse_factor(solution: Solution, curvature: Matrix) -> Array:
    """F with F·Fᵀ the inverse information, as (coordinates, outputs, rank).

    The coefficients of classes sum to zero.
    """
    problem, first = solution.problem, int(not solution.problem.intercept)
    contrasts = np.eye(problem.outputs)
    if problem.loss.coupled:
        contrasts = np.linalg.svd(contrasts - contrasts.mean())[0][:, :-1]
    count = len(curvature) // problem.outputs
    free = kron(eye_array(count, format="csc")[:, first:], contrasts, "csc")
    factor = free @ inverse_root(free.T @ curvature @ free)
    return np.asarray(factor.reshape(count, problem.outputs, free.shape[1]))
