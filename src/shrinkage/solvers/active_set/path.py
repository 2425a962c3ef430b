"""The lasso's whole path for every response, with its degrees of freedom."""

import numpy as np

from shrinkage.arrays import Index, Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.model.parts.coefficients import Listed
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.runtime.threads import parallel_map
from shrinkage.solvers.active_set.solutions import Solutions
from shrinkage.solvers.active_set.together import together
from shrinkage.solvers.active_set.walk import Walk
from shrinkage.solvers.fits import Fits, unless_optimal
from shrinkage.solvers.paths.ties import best_shift
from shrinkage.solvers.ridge.cholesky import degrees
from shrinkage.solvers.ridge.conjugate import estimated_df
from shrinkage.solvers.ridge.spectral import fit_terms

MOST_DECOMPOSED = 1000  # active columns of a problem that has only products; then df is estimated


def by_active_set(problem: Problem, penalty: ElasticNetPenalty, lams: Matrix) -> Fits:
    quick = together(problem, penalty, lams)
    lams = np.broadcast_to(lams, (len(lams), len(problem.total)))

    def walked(response: int) -> tuple[Solutions, float]:
        if response in quick:
            return quick[response], 0.0
        walk = Walk(problem, response, penalty)
        return walk.to(lams[:, response]), walk.kkt_residual

    # Judged by one response, since the walks of a small problem would only queue for the GIL.
    walks = parallel_map(walked, range(lams.shape[1]), problem.product_cost)
    found, kkt_residual = (
        [each for each, _ in walks],
        max(kkt_residual for _, kkt_residual in walks),
    )
    if not penalty.ridge_lam and not penalty.positive:
        found = [_settled(problem, penalty, response, each) for response, each in enumerate(found)]
    path, ridge = _listed(found), penalty.ridge_lam
    counts = (np.count_nonzero(each.theta, axis=0).max() for each in found)
    return Fits(
        path,
        lambda: _df(problem, path, ridge),
        lams=lams,
        cautions=unless_optimal(kkt_residual),
        exact_df=not (ridge and any(_is_estimated(problem, count) for count in counts)),
    )


def relaxed(problem: Problem, penalty: ElasticNetPenalty, fits: Fits) -> Fits:
    """Each support refitted with no penalty."""

    def of_response(response: int, support: Index, thetas: Matrix) -> Solutions:
        def refit(terms: Index) -> Solutions:
            if penalty.positive:
                return Walk(problem, response, ElasticNetPenalty(positive=True), terms).to(
                    np.zeros(1)
                )
            return Solutions(terms, fit_terms(problem, terms)[:, [response]])

        patterns = [(theta != 0).tobytes() for theta in thetas.T]
        refits = {each: refit(support[np.frombuffer(each, bool)]) for each in set(patterns)}
        return Solutions.joined([refits[each] for each in patterns])

    shrunk = fits.coefficients
    assert isinstance(shrunk, Listed)
    path = _listed(
        list(map(of_response, range(len(shrunk.values)), shrunk.supports, shrunk.values))
    )
    return Fits(path, lambda: _df(problem, path, 0.0), lams=fits.lams, cautions=fits.cautions)


def _settled(
    problem: Problem, penalty: ElasticNetPenalty, response: int, found: Solutions
) -> Solutions:
    """Where a column's levels can shift together at no cost, at the place that `Ties` picks."""
    owners, margins, live = problem.scaling.owners, problem.margins, problem.live
    counts = np.bincount(owners[live], minlength=owners.max(initial=0) + 1)
    used = np.bincount(owners[found.support], minlength=len(counts))
    if not (tied := (counts > 1) & (used >= counts - 1)).any():
        return found
    mixed = np.bincount(owners[live], ~margins.binary[live], len(counts)) > 0
    mixed |= np.abs(np.bincount(owners[live], margins.mean[live], len(counts)) - 1) > 1e-9
    if not (problem.scaling.intercept and (tied := tied & ~mixed).any()):
        return found
    levels = live[tied[owners[live]]]
    levels, support = (
        levels[owners[levels].argsort(kind="stable")],
        np.union1d(found.support, levels),
    )
    theta = np.zeros((len(support), found.theta.shape[1]))
    theta[np.searchsorted(support, found.support)] = found.theta
    weights = penalty.screening_rule(problem.scaling.factors, response).weights
    for count in set(counts[tied].tolist()):  # columns with as many levels go together
        terms = levels[counts[owners[levels]] == count].reshape(-1, count).T
        places, scale = np.searchsorted(support, terms), problem.units.multiplier[terms, None]
        beta = theta[places] * scale
        l1 = weights[terms, None] / scale + 0 * beta
        shift = best_shift(beta, l1, 0 * l1)
        theta[places] = np.where(shift == 0, theta[places], (beta - shift) / scale)
    return Solutions(support, theta)


def _listed(found: list[Solutions]) -> Listed:
    return Listed(tuple(each.support for each in found), tuple(each.theta for each in found))


def _df(problem: Problem, path: Listed, ridge: float) -> Matrix:
    if not ridge:  # the solver keeps the active columns independent
        counts = np.column_stack([np.count_nonzero(theta, axis=0) for theta in path.values])
        ranks: Matrix = np.minimum(counts, problem.most_rank)
        return ranks
    pairs = zip(path.supports, path.values, strict=True)
    supports = [terms[used] for terms, theta in pairs for used in (theta != 0).T]
    distinct = {terms.tobytes(): terms for terms in supports}
    work = max(map(len, supports)) ** 3
    found = parallel_map(lambda key: _ridge_df(problem, distinct[key], ridge), [*distinct], work)
    dfs = dict(zip(distinct, found, strict=True))
    return np.reshape([dfs[terms.tobytes()] for terms in supports], (len(path.values), -1)).T


def _is_estimated(problem: Problem, active: int) -> bool:
    return not problem.decomposable and active > MOST_DECOMPOSED


def _ridge_df(problem: Problem, terms: Index, ridge: float) -> float:
    """tr G_A(G_A + λ₂I)⁻¹."""
    if _is_estimated(problem, len(terms)):
        return float(estimated_df(problem.restricted(terms), len(terms), np.array([ridge]))[0])
    if len(terms) > problem.margins.rows:
        return degrees(problem.outer_block(terms), ridge)
    return degrees(problem.block(terms, terms), ridge)
