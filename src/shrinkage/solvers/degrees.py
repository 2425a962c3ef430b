"""Degrees of freedom: tr H(H + P)⁻¹ on each fit's face, where P is the penalty's own Hessian."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from shrinkage.arrays import Index, Mask, Matrix, Vector, column_products, column_squares, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.model.parts.coefficients import Listed
from shrinkage.penalties.weights import PenaltyWeights
from shrinkage.runtime.threads import parallel_map
from shrinkage.solvers.conjugate import Product, solved

ACCURACY = 3e-3
MOST_EXACT_WORK = 3e9  # operations: with more, a path's degrees of freedom are estimated
SPOTS = 6
FEW_TERMS, MOST_ACTIVE = 50, 1000


def of_elastic_net(problem: Problem, path: Listed, ridge: float) -> Matrix:
    """tr G_A(G_A + λ₂I)⁻¹, at each point and for each response."""
    if not ridge:  # the solver keeps the active columns independent
        counts = np.column_stack([np.count_nonzero(theta, axis=0) for theta in path.values])
        return np.asarray(np.minimum(counts, problem.most_rank))

    def of(terms: Index) -> float:
        is_wide = len(terms) > problem.margins.rows
        return _of_ridge(
            problem.outer_block(terms) if is_wide else problem.block(terms, terms), ridge
        )

    pairs = zip(path.supports, path.values, strict=True)
    supports = [terms[used] for terms, theta in pairs for used in (theta != 0).T]
    distinct = {terms.tobytes(): terms for terms in supports}
    found = parallel_map(of, [*distinct.values()], max(map(len, supports)) ** 3)
    dfs = dict(zip(distinct, found, strict=True))
    return np.reshape([dfs[terms.tobytes()] for terms in supports], (len(path.values), -1)).T


def _of_ridge(gram: Matrix, lam: float) -> float:
    """tr G(G + λI)⁻¹, by a factor where that is quicker and keeps its digits."""
    size, trace = len(gram), gram.trace()
    if size > FEW_TERMS and lam * size / 100 < trace < MOST_CONDITION * lam:
        upper = np.linalg.cholesky(gram + lam * np.eye(size)).T  # SciPy's would hold Python's lock
        return float(size - lam * column_squares(lapack.dtrtri(upper, overwrite_c=True)[0]).sum())
    values = np.linalg.eigvalsh(gram).clip(0)
    return float(np.sum(values / (values + lam)))


def is_affordable(problem: Problem, counts: Index) -> bool:
    """Whether `of_elastic_net` is, with so many active columns at each point."""
    return problem.decomposable or bool(counts.max(initial=0) <= MOST_ACTIVE)


def of_squares(
    problem: Problem, terms: Index, units: Vector, weights: PenaltyWeights, B: Matrix
) -> tuple[Callable[[], Matrix], bool]:
    """What works out a path's degrees of freedom for each response, and whether they are exact.

    θ is `units` times each term's coordinates, and B has no intercept.
    """
    face, outputs = weights.face(B), weights.outputs
    counts, scales = face.sum(axis=0), units.repeat(outputs)[:, None]
    lanes = np.flatnonzero((weights.curved & face).any(axis=0))
    is_exact = bool(3 * (counts[lanes] ** 3.0).sum() <= MOST_EXACT_WORK)

    def exact(lane: int) -> float:
        places, owners = np.divmod(free := np.flatnonzero(face[:, lane]), outputs)
        distinct, places = np.unique(terms[places], return_inverse=True)
        gram = problem.block(distinct, distinct)[np.ix_(places, places)]
        gram *= (owners[:, None] == owners) * scales[free] * scales[free].T
        added = weights.hessian(B, lane, free) + np.diag(1e-12 * gram.diagonal())
        return float(np.linalg.solve(gram + added, gram).trace())

    def estimated() -> Vector:
        spots = np.unique(lanes[np.linspace(0, len(lanes) - 1, SPOTS).round().astype(int)])
        restricted = problem.restricted(terms, rough=True)
        diagonal = problem.diagonal[terms].repeat(outputs)

        def times(V: Matrix) -> Matrix:
            return np.asarray(
                scales * restricted((scales * V).reshape(len(terms), -1)).reshape(V.shape)
            )

        own = weights.of(spots), B[:, spots], face[:, spots]
        found = estimated_df(times, diagonal[:, None] * scales**2, *own)
        return np.asarray(counts[lanes] * np.interp(lanes, spots, found / counts[spots]))

    def df() -> Matrix:
        found: Vector = counts.astype(float)
        found[lanes] = [exact(lane) for lane in lanes.tolist()] if is_exact else estimated()
        return (found[:, None] / outputs).clip(0, problem.most_rank)

    return df, is_exact


def estimated_df(
    times: Product, diagonal: Matrix, weights: PenaltyWeights, B: Matrix, counted: Mask
) -> Vector:
    """Hutchinson's estimate, over the coordinates that are counted. `times` gives H·V."""
    free, added = weights.face(B), weights.ridge + 1e-14 * diagonal + 1e-250
    if weights.norms is not None:
        radii = weights.radii(B)
        added += (tangential := ratio(weights.norms**2, radii))
    inverse = free / (diagonal + added)
    if weights.norms is not None:  # a norm is straight along its block: a matrix of rank one less
        along = tangential * B
        eased = ratio(along * inverse, weights.over_blocks(along * B * (1 - tangential * inverse)))

    def curved(V: Matrix) -> Matrix:
        product = times(V) + added * V
        if weights.norms is not None:
            product -= ratio(along, radii) * weights.over_blocks(along * V)
        return product

    def preconditioned(residual: Matrix) -> Matrix:
        scaled: Matrix = inverse * residual
        return (
            scaled
            if weights.norms is None
            else scaled + eased * weights.over_blocks(along * scaled)
        )

    def trace(signs: Matrix) -> Vector:
        probe = signs * (counted & free)
        right = free * times(probe)
        sizes = np.sqrt(column_squares(right))  # so that each lane counts alike
        found = solved(lambda V: free * curved(V), preconditioned, ratio(right, sizes), ACCURACY)[0]
        return column_products(probe, found) * sizes

    # One probe's relative error is about √(2/df).
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (2 if len(B) > 3000 else 4, len(B), 1))
    return np.asarray(np.mean(parallel_map(trace, list(signs), np.inf), axis=0))
