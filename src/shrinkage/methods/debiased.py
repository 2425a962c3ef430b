"""The lasso, with each coefficient corrected so that it has a standard error.

With rⱼ what is left of column j beside the others, and e the lasso's residuals,

    bⱼ = βⱼ + rⱼ·e / (κ rⱼ·xⱼ),        var bⱼ = Σᵢ rᵢⱼ² eᵢ² / κ / (κ rⱼ·xⱼ)²,

where κ = 1 − df/n makes up for the part of the noise that the lasso has fitted. The variance is a
sandwich, so the spread may be unequal. Theory asks for two κs in it. The third makes e²/κ² the
error of a new prediction, and so allows for what the other coefficients' own errors leave in bⱼ.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from shrinkage.arguments import Numbers
from shrinkage.arrays import Matrix, Vector, column_squares, ratio
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.design.scaling import Scaling
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.workspace import Workspace
from shrinkage.errors import DataWarning, RankWarning, ShrinkageWarning, listing
from shrinkage.messages import Argument
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.methods.lasso import Lasso
from shrinkage.methods.standard_errors import Choice, choose_errors, unequal_spread
from shrinkage.model.parts.results import DebiasedResult
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.runtime import memory
from shrinkage.settings import CRITERIA
from shrinkage.solvers.choose import solve
from shrinkage.solvers.inference.influence import Influence
from shrinkage.solvers.inference.nodewise import LEAST_SPREAD, nodewise
from shrinkage.solvers.scaled_lasso import theoretical_lams

LEVEL = 0.3  # of the universal penalty √(2 log p / n): at 0.5, true effects are covered too seldom


@dataclass(frozen=True, eq=False)
class DebiasedLasso(Method):
    lam: Numbers = None

    name = "debiased"
    instead = "lasso"
    criteria = CRITERIA
    reference_coded = True

    def axes(self) -> tuple[Axis, ...]:
        return (axis.penalty("lam", self.lam),)

    def structured(self, scaling: Scaling, workspace: Workspace) -> Scaling:
        if self.lam is not None:
            return scaling
        return workspace.known(replace(scaling, standardised=np.ones_like(scaling.standardised)))

    def grid(self, whole: Problem) -> Vector:
        """One point, so that folds choose nothing. They only give the errors of predictions."""
        return np.array([theoretical_lams(whole).mean()])

    def path(self, problem: Problem, grid: Vector) -> Fits:
        """Several responses each need a penalty of their own, which one point cannot hold."""
        if self.lam is not None or len(problem.total) == 1:
            return Lasso().path(problem, grid)
        return solve(problem, ElasticNetPenalty(), theoretical_lams(problem)[None])

    def describe(self, chosen: Chosen) -> Description:
        scaling, width = chosen.problem.scaling, chosen.problem.margins.width
        support, values = chosen.problem.units.coefficients(chosen.support, chosen.theta[:, None])
        beta = np.zeros((width, len(chosen.points)))
        beta[support] = values[:, 0]
        problem = chosen.problem
        if scaling.kept.any():  # a kept column is corrected like any other
            problem = chosen.design.whole(replace(scaling, kept=np.zeros(width, bool)))
        live, rows = problem.live, problem.free_rows
        norms, multiplier = np.sqrt(problem.diagonal[live])[:, None], problem.units.multiplier
        theta = beta[support] / np.where(multiplier > 0, multiplier, np.inf)[support, None]
        gradients = problem.gradient(support, theta, np.arange(beta.shape[1]))[live] / norms
        units = multiplier[live, None] / norms
        coordinates = Coordinates(live, problem.units.centre[live], units[:, 0])
        B = np.vstack([problem.units.response_centre, beta[live] / units])[:, :, None]
        fit = Influence(chosen.design.source.target.loss, coordinates, B, np.empty((0, 0)))
        spectrum = problem.spectrum() if 2 * len(live) <= rows else None
        if spectrum is not None and len(spectrum.values) == len(live):
            found = _exactly(chosen, problem, spectrum, fit, gradients)
        else:
            found = _by_nodes(chosen, problem, fit, gradients)
        lasso, stderr = beta.T.copy(), np.full(beta.shape, np.nan)
        stderr[live] = units * np.sqrt(found.variances)
        beta[live] += units * np.nan_to_num(found.steps)
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            tvalues = (beta / stderr).T
        result = DebiasedResult(
            *(chosen.lams, beta.T, lasso, stderr.T, tvalues, 2 * stdtr(found.dof, -abs(tvalues))),
            *(found.sigma2, float(found.dof), found.choice.kind, found.choice.reason),
        )
        cautions = _cautions(chosen, stderr, found.kappa, found.choice) + found.choice.cautions(
            chosen, found.dof
        )
        return Description(result, cautions=cautions)


class _Correction(NamedTuple):
    """For columns of length 1."""

    steps: Matrix
    variances: Matrix
    sigma2: Vector
    dof: float
    choice: Choice
    kappa: float = 1.0


def _exactly(
    chosen: Chosen, problem: Problem, spectrum: Spectrum, fit: Influence, gradients: Matrix
) -> _Correction:
    """Least squares, with the errors that it would have."""
    norms, dof = (
        np.sqrt(problem.diagonal[problem.live, None]),
        float(problem.free_rows - len(gradients)),
    )
    factor = np.pad(norms * np.asarray(spectrum.basis) / np.sqrt(spectrum.values), (1, 0))
    factor[0, 0] = (problem.scaling.intercept / problem.margins.weight) ** 0.5
    steps, sigma2 = factor @ (factor[1:].T @ gradients), spectrum.leftover / dof
    fit = replace(fit, B=fit.B + steps[:, :, None], matrix=factor @ factor.T, factor=factor)
    choice = choose_errors("auto", chosen, lambda: unequal_spread(chosen, fit))
    variances = np.outer(column_squares(factor.T), sigma2)
    if choice.kind != "classical":
        variances, dof, _ = choice.variances(chosen, fit, dof)
    return _Correction(steps[1:], variances[1:], sigma2, dof, choice)


def _by_nodes(chosen: Chosen, problem: Problem, fit: Influence, gradients: Matrix) -> _Correction:
    live, rows = problem.live, max(problem.free_rows, 1)
    memory.require(
        2 * len(live) ** 2, f"The correlations of {len(live):,} terms", "Debias fewer columns."
    )
    G, norms = np.ascontiguousarray(problem.block(live, live)), np.sqrt(problem.diagonal[live])
    G /= norms
    G /= norms[:, None]
    level = LEVEL * np.sqrt(2 * np.log(max(len(live), 2)) / rows)
    combinations, squares, along = nodewise(G, problem.free_rows, level)
    del G
    spare = problem.free_rows - np.count_nonzero(fit.B[1:, :, 0], axis=0)
    kappa = np.where(spare > 0, spare, np.nan) / rows
    divisors = np.where(squares > LEAST_SPREAD**2, along, np.nan)[:, None] * kappa
    fit = replace(fit, matrix=np.pad(combinations.T, ((1, 0), (0, 0))))
    choice = choose_errors("auto", chosen, lambda: "the spread may be unequal")
    variances, dof, _ = choice.variances(chosen, fit, problem.free_rows)
    return _Correction(
        combinations @ gradients / divisors,
        variances / kappa / divisors**2,
        ratio(chosen.deviance, spare, np.nan),
        dof if choice.kind == "cluster" else spare.min(),
        choice,
        spare.min() / rows,
    )


def _cautions(
    chosen: Chosen, stderr: Matrix, kappa: float, choice: Choice
) -> tuple[ShrinkageWarning, ...]:
    source, found = chosen.design.source, list[ShrinkageWarning]()
    lost = np.flatnonzero(np.isnan(stderr).all(axis=1) & chosen.problem.scaling.used)
    if len(lost) and kappa > 0:
        names = listing((source.schema.terms[term] for term in lost), most=10)
        found.append(
            RankWarning(
                f"These terms are constant or sums of others, and have no standard error: {names}."
            )
        )
    if kappa < 0.25:
        found.append(
            DataWarning(
                f"The lasso uses {1 - kappa:.0%} as many terms as there are rows. Its correction "
                "holds where few columns have an effect, so take these errors as rough."
            )
        )
    if source.times is not None and choice.kind != "cluster" and not chosen.compared:
        found.append(
            DataWarning(
                "With so few times, these standard errors take the rows as independent. If rows of "
                "one time are alike, pass the times as ",
                *(Argument("groups"), "."),
            )
        )
    return tuple(found)
