"""Any family with no penalty, and its classical table."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from shrinkage.arrays import Array, Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.objective import Objective
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.least_squares import LeastSquares, dependent_terms, rank_cautions
from shrinkage.model.results import GLMResult
from shrinkage.solvers.information import information
from shrinkage.solvers.newton.bases import on_spectrum
from shrinkage.solvers.newton.solution import Solution
from shrinkage.solvers.sandwich import sandwich


@dataclass(frozen=True, eq=False)
class GLM(LeastSquares):
    name = "glm"
    any_family = exact_quantiles = True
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
        spare = problem.margins.rows - problem.intercept - rank
        known, classical = problem.loss.known_dispersion, self.errors == "classical"
        curvature, dispersion = information(solution, spare, observed=not classical)

        # Each row of `readings` gives the intercept, or a term's β, from the coordinates.
        slopes = coordinates.slopes(np.eye(len(coordinates))[:, :, None])[:, :, 0]
        readings = np.zeros((1 + problem.margins.width, len(coordinates)))
        readings[0], readings[1 + coordinates.terms] = -coordinates.centre @ slopes, slopes
        readings[0, 0] = coordinates.unit
        readings[0] *= problem.intercept
        factor, parts = _inverse_factor(solution, curvature, readings)
        variances, dof = dispersion * (parts**2).sum(axis=2), np.inf if known else spare
        if curvature.any() and not (classical and problem.loss.smooth):
            clustered, influence = self.errors == "cluster", np.tensordot(factor, parts, (2, 2))
            left = problem.margins.rows - factor.shape[2]
            found = sandwich(chosen.design.source, clustered, coordinates, B, influence, left)
            variances, dof = found[0], found[1] if clustered else dof
        stderr = np.sqrt(variances)
        dependent = dependent_terms(problem.squared, np.asarray(problem.spectrum().basis))
        dependent[problem.found.get("untold", [])] = True
        stderr[1:][dependent] = stderr[1 + solution.separating(0)] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            tvalues = (readings @ B[:, :, 0] / stderr)[1:].T
        pvalues = 2 * stdtr(dof, -abs(tvalues))
        result = GLMResult(dispersion, stderr[0], stderr[1:].T, tvalues, pvalues, rank, float(dof))
        cautions = rank_cautions(chosen, dependent, rank) + self.error_cautions(chosen, dof)
        return Description(result, cautions=cautions)


def _inverse_factor(solution: Solution, curvature: Matrix, readings: Matrix) -> tuple[Array, Array]:
    """F with F·Fᵀ the inverse information, as (coordinates, outputs, rank); and its readings.

    The coefficients of classes sum to zero.
    """
    problem, first = solution.problem, int(not solution.problem.intercept)
    contrasts = np.eye(problem.outputs)
    if problem.loss.coupled:
        contrasts = np.linalg.svd(contrasts - contrasts.mean())[0][:, :-1]
    free = np.kron(np.eye(readings.shape[1])[:, first:], contrasts)
    values, vectors = np.linalg.eigh(free.T @ curvature @ free)
    factor = free @ vectors / np.sqrt(values.clip(1e-15 * values.max(initial=0) + 1e-300))
    factor = factor.reshape(readings.shape[1], problem.outputs, len(values))
    return factor, np.tensordot(readings, factor, 1)
