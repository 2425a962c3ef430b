"""Least squares, with the smallest ‖θ‖ where the rank is short, and its table of errors."""

from dataclasses import dataclass
from functools import cache, partial
from typing import get_args

import numpy as np
from scipy.special import stdtr

from shrinkage.arguments import Errors
from shrinkage.arrays import Array, Mask, Matrix, Vector, column_squares, ratio
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.design.problems.lanczos import largest_singular_value
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.errors import RankWarning, listing
from shrinkage.methods.base import Chosen, Description, Fits, Method, Room, Verdict
from shrinkage.methods.standard_errors import choose_errors, of_terms, unequal_spread
from shrinkage.model.parts.coefficients import Listed
from shrinkage.model.parts.results import LeastSquaresResult
from shrinkage.settings import require_one_of
from shrinkage.solvers.inference.covariance import covariance
from shrinkage.solvers.inference.influence import Influence
from shrinkage.solvers.inference.sandwich import MOST_JOINT
from shrinkage.solvers.refine import refined
from shrinkage.solvers.ridge.spectral import by_spectrum
from shrinkage.solvers.subsets.blockwise import least_squares

MANY_TERMS = 500  # with fewer, an SVD is as quick as Lanczos
ALWAYS_REFINED = 10**6  # numbers in memory: up to here, two more passes cost next to nothing


@dataclass(frozen=True, eq=False)
class LeastSquares(Method):
    errors: Errors = "auto"

    name = "ols"
    instead = "glm"
    reference_coded = True

    def __post_init__(self) -> None:
        require_one_of("errors", self.errors, get_args(Errors))

    def path(self, problem: Problem, grid: Array) -> Fits:
        def by_all() -> Fits:
            return by_spectrum(problem.spectrum(), np.zeros((1, 1)))

        # A fold needs no table of errors, and so no spectrum.
        if problem.share == 1 or (theta := least_squares(problem)) is None:
            return by_all()
        return Fits(Listed((problem.live,), (theta,)), lambda: by_all().df())

    def describe(self, chosen: Chosen) -> Description:
        problem, spectrum = chosen.problem, chosen.problem.spectrum()
        dof, zeros = problem.free_rows - len(spectrum.values), np.zeros_like(chosen.deviance)
        sigma2 = ratio(chosen.deviance, dof, otherwise=np.nan)
        spread = covariance(problem, spectrum, sigma2, zeros, zeros, dof)
        factor = _inverse_factor(problem, spectrum, spread.basis)
        dependent = dependent_terms(problem, spread.basis)
        beta, intercepts = _final_fit(chosen, spectrum, factor)

        unit_variance = column_squares(factor.T)
        width, intercept = problem.margins.width, problem.scaling.intercept
        variances = np.vstack(
            [spread.of_fit(np.zeros((1, width))), np.outer(unit_variance, sigma2)]
        )
        influence = cache(partial(_influence, chosen, factor, beta, intercepts))
        choice = choose_errors(
            self.errors, chosen, lambda: unequal_spread(chosen, influence()) if dof > 0 else None
        )
        t_dof: float = dof
        joint = _classical(factor, sigma2) if choice.kind == "classical" else None
        if choice.kind != "classical":
            variances, t_dof, joint = choice.variances(chosen, influence(), dof)
        stderr = np.sqrt(np.where(dependent[:, None], np.nan, variances[1:]))
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            tvalues = beta / stderr
        norms = np.sqrt(problem.margins.squares[:width]) if intercept else problem.margins.raw_norms
        rank = factor.shape[1]
        condition = np.inf
        if not dependent.any():
            condition = _condition(problem, spectrum, spread.basis, factor * norms[:, None])
        result = LeastSquaresResult(
            sigma2,
            intercept_stderr=variances[0] ** 0.5,
            stderr=stderr.T,
            tvalues=tvalues.T,
            pvalues=2 * stdtr(t_dof, -abs(tvalues.T)),
            vif=np.where(dependent, np.inf, unit_variance * norms**2),
            rank=rank,
            condition=condition,
            dof=float(t_dof),
            errors=choice.kind,
            errors_reason=choice.reason,
            cov=of_terms(chosen, joint, np.vstack([variances[0], stderr])),
        )
        return Description(
            result,
            spread if dof > 0 else None,
            final=(beta, intercepts),
            cautions=rank_cautions(chosen, dependent, rank) + choice.cautions(chosen, t_dof),
        )

    def suited(self, room: Room) -> Verdict:
        return self.unless_too_wide(room, room.outer_rows)


def _classical(factor: Matrix, sigma2: Vector) -> Matrix | None:
    """The readings' covariance. That between two responses is not estimated."""
    if (1 + len(factor)) * len(sigma2) > MOST_JOINT:
        return None
    between = np.where(np.eye(len(sigma2)), sigma2, np.nan)
    return np.kron(np.pad(factor @ factor.T, (1, 0)), between)


def _inverse_factor(problem: Problem, spectrum: Spectrum, basis: Matrix) -> Matrix:
    """F with F·Fᵀ the inverse of the centred XᵀWX, in the user's units: (terms, rank)."""
    support, directions = problem.units.directions(spectrum.support, basis / spectrum.values**0.5)
    factor = np.zeros((problem.margins.width, directions.shape[1] + problem.kept_rank))
    factor[support, problem.kept_rank :] = directions
    if (kept := problem.units.kept) is not None:
        factor[kept.terms, : kept.rank] = kept.factor
    return factor


def _condition(problem: Problem, spectrum: Spectrum, basis: Matrix, inverse: Matrix) -> float:
    """Of independent columns scaled to one norm, given their inverse factor."""
    if problem.units.kept is None and len(inverse) >= MANY_TERMS:
        root = basis * spectrum.values**0.5 / problem.diagonal[problem.live, None] ** 0.5
        if (first := largest_singular_value(root)) and (last := largest_singular_value(inverse)):
            return first * last
    return float(np.linalg.cond(inverse)) if inverse.size else 1.0


def _influence(chosen: Chosen, factor: Matrix, beta: Matrix, intercepts: Vector) -> Influence:
    """Of a row on the intercept and on each β."""
    problem = chosen.problem
    centre, width = problem.units.centre, problem.margins.width
    B = np.vstack([intercepts + centre @ beta, beta])[:, :, None]
    whole = np.zeros((1 + width, 1 + factor.shape[1]))
    whole[0, 0], whole[1:, 1:] = (problem.scaling.intercept / problem.margins.weight) ** 0.5, factor
    matrix = whole @ whole.T
    matrix[1:, 0] = -factor @ (centre @ factor)
    coordinates = Coordinates(np.arange(width), centre, np.ones(width))
    return Influence(chosen.design.source.target.loss, coordinates, B, matrix, whole)


def dependent_terms(problem: Problem, basis: Matrix) -> Mask:
    """The terms whose coefficients the data cannot tell apart from others'."""
    dependent = problem.scaling.used.copy()
    dependent[problem.live] = column_squares(basis.T) < 1 - 1e-10
    if (kept := problem.units.kept) is not None:
        dependent[kept.terms] = kept.rank < len(kept.terms)
    return dependent


def _final_fit(chosen: Chosen, spectrum: Spectrum, factor: Matrix) -> tuple[Matrix, Array]:
    """β and the intercepts, refined on the rows where that is cheap or needed."""
    problem, source = chosen.problem, chosen.design.source
    support, values = problem.units.coefficients(chosen.support, chosen.theta[:, None])
    beta = np.zeros((problem.margins.width, len(chosen.deviance)))
    beta[support] = values[:, 0]
    intercepts = problem.units.intercepts(support, values)[0]
    small = source.loaded is not None and problem.margins.rows * beta.size <= ALWAYS_REFINED
    if small or not decompose.trusted(spectrum, 0.0, None):
        return refined(source, problem, factor, beta, intercepts)
    return beta, intercepts


def rank_cautions(chosen: Chosen, dependent: Mask, rank: int) -> tuple[RankWarning, ...]:
    if not dependent.any():
        return ()
    terms = chosen.design.source.schema.terms
    names = listing((terms[place] for place in np.flatnonzero(dependent)), most=10)
    message = (
        f"The {chosen.problem.scaling.used.sum():,} terms have rank {rank:,}. These are constant "
        f"or linearly dependent: {names}. Of the equally good fits, this is the one with the "
        "smallest coefficients. Drop some of them, or use ridge."
    )
    return (RankWarning(message, topic="rank"),)
