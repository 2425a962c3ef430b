"""Any family with no penalty, and its classical table."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, stdtr

from shrinkage.arrays import Array, Matrix, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.objective import Objective
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.least_squares import LeastSquares, dependent_terms, rank_cautions
from shrinkage.model.results import GLMResult
from shrinkage.solvers.newton.bases import on_spectrum
from shrinkage.solvers.newton.solution import Solution, expected


@dataclass(frozen=True, eq=False)
class GLM(LeastSquares):
    name = "glm"
    any_family = True
    criteria = (*LeastSquares.criteria, "alo")

    def path(self, problem: Problem, grid: Array) -> Fits:
        if not isinstance(problem, Objective):
            return super().path(problem, grid)
        return on_spectrum(problem, np.zeros(1)).fits()

    def describe(self, chosen: Chosen) -> Description:
        if (solution := chosen.fits.solution) is None:
            return super().describe(chosen)
        problem, coordinates = solution.problem, solution.coordinates
        B, rank = solution.shaped(solution.B), len(coordinates) - 1
        information, pearson = problem.total_of(
            partial(expected, B), coordinates, least_rows=8 * B.size
        )
        spare = problem.margins.rows - problem.scaling.intercept - rank
        known = problem.loss.known_dispersion
        dispersion = 1.0 if known else float(ratio(pearson, spare, otherwise=np.nan))

        # Each row of `readings` gives the intercept, or a term's β, from the coordinates.
        slopes = coordinates.slopes(np.eye(len(coordinates))[:, :, None])[:, :, 0]
        readings = np.zeros((1 + problem.margins.width, len(coordinates)))
        readings[0], readings[1 + coordinates.terms] = -coordinates.centre @ slopes, slopes
        readings[0, 0] = problem.scaling.intercept
        stderr = np.sqrt(dispersion * _variances(solution, information, readings))
        dependent = dependent_terms(problem.squared, np.asarray(problem.spectrum().basis))
        stderr[1:][dependent] = stderr[1 + solution.separating(0)] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            tvalues = (readings @ B[:, :, 0] / stderr)[1:].T
        pvalues = 2 * (ndtr(-abs(tvalues)) if known else stdtr(spare, -abs(tvalues)))
        result = GLMResult(dispersion, stderr[0], stderr[1:].T, tvalues, pvalues, rank)
        return Description(result, cautions=rank_cautions(chosen, dependent, rank))


def _variances(solution: Solution, information: Matrix, readings: Matrix) -> Matrix:
    """(readings, outputs), where the coefficients of classes sum to zero."""
    problem, first = solution.problem, int(not solution.problem.scaling.intercept)
    contrasts = np.eye(problem.outputs)
    if problem.loss.coupled:
        contrasts = np.linalg.svd(contrasts - contrasts.mean())[0][:, :-1]
    free = np.kron(np.eye(readings.shape[1])[:, first:], contrasts)
    values, vectors = np.linalg.eigh(free.T @ information @ free)
    factor = free @ vectors / np.sqrt(values.clip(1e-15 * values.max(initial=0) + 1e-300))
    parts = np.tensordot(
        readings, factor.reshape(readings.shape[1], problem.outputs, len(values)), 1
    )
    variances: Matrix = (parts**2).sum(axis=2)
    return variances
