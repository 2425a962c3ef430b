"""A prior variance for each block under any smooth loss, by Laplace's approximation.

About its fit the loss is a least-squares problem, whose evidence gives new variances, and so a new
fit. That goes on until they settle, as in mgcv's performance iteration.
"""

from dataclasses import dataclass, replace

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, ratio
from shrinkage.design.problems.base import Root
from shrinkage.design.routes.objective import Objective
from shrinkage.penalties.form import PenaltyForm
from shrinkage.penalties.ridge import RidgePenalty
from shrinkage.penalties.weights import BARRED
from shrinkage.runtime import memory
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.inference.information import information, observed_information
from shrinkage.solvers.paths.solve import solve_exactly
from shrinkage.solvers.ridge.block_evidence import likeliest

MOST_TURNS = 50
SETTLED = 1e-6  # degrees of freedom
STIFF = 1e7  # times a term's information: it is then all but 0, and still tells its gradient


@dataclass(frozen=True, eq=False)
class _ByTerm(RidgePenalty):
    precisions: Vector  # infinite for a term that is left out

    def from_lasso(
        self, lasso: PenaltyForm, terms: Index, weights: Vector, lams: Vector
    ) -> PenaltyForm:
        own = self.precisions[terms, None] + 0 * lasso.l1
        return replace(lasso, l1=BARRED * np.isinf(own), ridges=np.where(np.isinf(own), 1, own))


@dataclass(frozen=True, eq=False)
class Posterior:
    dispersion: float
    variances: Vector  # of the prior, for each term's θ
    df: Vector  # of each term
    sds: Matrix  # (outputs, terms), of β
    is_peak: bool


def by_laplace(problem: Objective, blocks: Index, dispersion: float) -> Fits:
    """A `dispersion` of NaN is 1 where the family says so, and otherwise Pearson's."""
    width, size = problem.margins.width, problem.outputs * (len(problem.live) + 1)
    memory.require(8 * size**2, f"The posterior of {size:,} coefficients", "Use ridge.")
    squares = problem.diagonal.clip(1e-300)
    precisions, df, is_peak = squares / 100, np.zeros(width), False
    for _ in range(MOST_TURNS):
        fits = _fitted(problem, np.minimum(precisions, STIFF * squares))
        solution = fits.solution
        assert solution is not None
        spare = max(int(problem.free_rows - df.sum()), 1)
        scale = dispersion if dispersion > 0 else information(solution, spare)[1] or 1.0
        terms = solution.coordinates.terms
        shrunk = np.append(False, solution.shrunk).repeat(problem.outputs)
        free = ~shrunk & (np.arange(len(shrunk)) >= problem.outputs * (not problem.intercept))
        owners = terms[solution.shrunk].repeat(problem.outputs)
        hessian, units = observed_information(solution), problem.to_theta(owners)
        beside = hessian[np.ix_(shrunk, free)]
        gram = hessian[np.ix_(shrunk, shrunk)]
        gram -= (
            beside @ np.linalg.pinv(hessian[np.ix_(free, free)], 1e-12, hermitian=True) @ beside.T
        )
        gram /= np.outer(units, units)
        theta = solution.B[shrunk, 0] * units
        cross = gram @ theta + np.minimum(precisions, STIFF * squares)[owners] * theta
        if not len(owners):
            is_peak = True
            break
        own = np.unique(blocks[owners], return_inverse=True)[1]
        found, is_peak = likeliest(_root(gram, cross, owners), own, problem.free_rows, scale)
        squares[owners] = gram.diagonal().clip(1e-300)
        precisions[owners] = ratio(1, found.gammas[own], np.inf)
        each = (found.gammas * found.traces / np.bincount(own))[own]
        before, df = df, np.bincount(owners, each, width).astype(float)
        if np.abs(df - before).max() < SETTLED:
            break
    else:
        is_peak = False
    fits = _fitted(problem, precisions)
    sds = _sds(problem, fits, scale)
    return replace(fits, extra=Posterior(scale, scale / precisions, df, sds, is_peak))


def _fitted(problem: Objective, precisions: Vector) -> Fits:
    return solve_exactly(problem, _ByTerm(precisions), np.ones((1, 1)))


def _root(gram: Matrix, cross: Vector, terms: Index) -> Root:
    values, vectors = np.linalg.eigh(gram)
    kept = values > 1e-12 * values[-1]
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return Root(
        terms, (vectors * roots).T, (cross @ vectors / roots)[:, None], np.zeros(1), 0 * cross
    )


def _sds(problem: Objective, fits: Fits, dispersion: float) -> Matrix:
    solution = fits.solution
    assert solution is not None
    variances, coordinates = np.zeros(len(solution.B)), solution.coordinates
    variances[solution.active(0)] = solution.inverses(np.zeros(1, int))[0].diagonal()
    sds = np.zeros((problem.outputs, problem.margins.width))
    own = np.sqrt(dispersion * variances.clip(0)).reshape(len(coordinates), -1)[1:]
    sds[:, coordinates.terms] = own.T * coordinates.scale
    return sds
