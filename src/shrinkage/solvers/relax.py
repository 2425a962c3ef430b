"""The relaxed lasso: each support along a path, refitted with no penalty."""

from dataclasses import replace

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.model.parts.coefficients import Listed
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.penalties.weights import BARRED
from shrinkage.solvers.degrees import of_elastic_net
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.paths.covariance import Covariance
from shrinkage.solvers.paths.finish import from_cold
from shrinkage.solvers.paths.ties import about_the_median
from shrinkage.solvers.ridge.spectral import fit_terms
from shrinkage.solvers.solution import Solution


def relaxed(problem: Problem, penalty: ElasticNetPenalty, fits: Fits) -> Fits:
    if fits.solution:
        return Fits.of(_by_newton(fits.solution), fits.lams)

    def least_squares(response: int, terms: Index) -> tuple[Index, Vector]:
        if not penalty.positive:
            return terms, fit_terms(problem, terms)[:, response]
        solver = Covariance(problem, ElasticNetPenalty(positive=True), terms)
        ((terms, theta),), _ = solver.paths(np.array([response]), np.zeros((1, 1)))
        return terms, theta[:, 0]

    def refitted(response: int, support: Index, thetas: Matrix) -> Matrix:
        patterns, found = [(theta != 0).tobytes() for theta in thetas.T], np.zeros(thetas.shape)
        refits = {
            each: least_squares(response, support[np.frombuffer(each, bool)])
            for each in set(patterns)
        }
        for point, (terms, theta) in enumerate(map(refits.__getitem__, patterns)):
            found[np.searchsorted(support, terms), point] = theta
        return found

    shrunk = fits.coefficients
    assert isinstance(shrunk, Listed)
    values = map(refitted, range(len(shrunk.values)), shrunk.supports, shrunk.values)
    path = Listed(shrunk.supports, tuple(values))
    return Fits(
        path, lambda: of_elastic_net(problem, path, 0.0), lams=fits.lams, cautions=fits.cautions
    )


def _by_newton(shrunk: Solution) -> Solution:
    problem, weights = shrunk.problem, shrunk.weights
    ridge = np.where(np.arange(len(shrunk.B))[:, None] < problem.outputs, weights.ridge, 0)
    l1 = BARRED * (weights.cornered & (shrunk.B == 0))
    weights = replace(weights, l1=l1, ridge=ridge, norms=None, owners=None)
    is_new = np.append(True, (l1[:, 1:] != l1[:, :-1]).any(axis=0))  # neighbours often share one
    fit = from_cold(problem, shrunk.coordinates, weights.of(is_new), shrunk.B[:, is_new])
    fit = fit[is_new.cumsum() - 1]
    B = about_the_median(fit.B, weights)
    return replace(
        shrunk, B=B, weights=weights, kkt_residual=fit.kkt_residual, drift=fit.drifts, ridged=False
    )
