"""The lasso, with each coefficient corrected so that it has a standard error.

With rⱼ what is left of column j beside the others, and e the lasso's residuals,

    bⱼ = βⱼ + rⱼ·e / (κ rⱼ·xⱼ),        var bⱼ = σ² rⱼ·rⱼ / (κ rⱼ·xⱼ)²,

where κ = 1 − df/n makes up for the part of the noise that the lasso has fitted. Theory asks for
one κ in the variance. The second makes σ²/κ the error of a new prediction, and so allows for what
the other coefficients' own errors leave in bⱼ.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from shrinkage.arguments import Numbers
from shrinkage.arrays import Matrix, Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.errors import DataWarning, RankWarning, ShrinkageWarning, listing
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.methods.lasso import Lasso
from shrinkage.model.results import DebiasedResult
from shrinkage.runtime import memory
from shrinkage.settings import CRITERIA
from shrinkage.solvers.nodewise import LEAST_SPREAD, nodewise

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

    def grid(self, whole: Problem) -> Vector:
        return Lasso().grid(whole)

    def further(self, whole: Problem, grid: Vector, best: Vector) -> Vector:
        return Lasso().further(whole, grid, best)

    def path(self, problem: Problem, grid: Vector) -> Fits:
        return Lasso().path(problem, grid)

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
        pulls = problem.gradient(support, theta, np.arange(beta.shape[1]))[live] / norms
        spectrum = problem.spectrum() if 2 * len(live) <= rows else None
        if spectrum is not None and len(spectrum.values) == len(live):
            factor = norms * np.asarray(spectrum.basis) / np.sqrt(spectrum.values)
            steps, variances = factor @ (factor.T @ pulls), (factor**2).sum(axis=1, keepdims=True)
            dof = np.full(beta.shape[1], float(rows - len(live)))
            sigma2 = spectrum.leftover / dof
        else:
            dof = rows - np.count_nonzero(beta, axis=0).astype(float)
            steps, variances = _by_nodes(
                problem, pulls, np.where(dof > 0, dof, np.nan) / max(rows, 1)
            )
            sigma2 = ratio(chosen.deviance, dof, np.nan)
        units, stderr = multiplier[live, None] / norms, np.full(beta.shape, np.nan)
        lasso, stderr[live] = beta.T.copy(), units * np.sqrt(variances * sigma2)
        beta[live] += units * np.nan_to_num(steps)
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            tvalues = (beta / stderr).T
        pvalues = 2 * stdtr(dof.min(), -abs(tvalues))
        result = DebiasedResult(
            chosen.lams, beta.T, lasso, stderr.T, tvalues, pvalues, sigma2, float(dof.min())
        )
        return Description(result, cautions=_cautions(chosen, stderr, dof.min() / max(rows, 1)))


def _by_nodes(problem: Problem, pulls: Matrix, kappa: Vector) -> tuple[Matrix, Matrix]:
    """Each correction and its variance, for columns of length 1 and σ = 1."""
    live = problem.live
    memory.require(
        len(live) ** 2, f"The correlations of {len(live):,} terms", "Debias fewer columns."
    )
    G, norms = np.ascontiguousarray(problem.block(live, live)), np.sqrt(problem.diagonal[live])
    G /= norms
    G /= norms[:, None]
    level = LEVEL * np.sqrt(2 * np.log(max(len(live), 2)) / max(problem.free_rows, 1))
    squares, along, steps = nodewise(G, problem.free_rows, level, pulls)
    along = np.where(squares > LEAST_SPREAD**2, along, np.nan)[:, None]
    return steps / (along * kappa), squares[:, None] / (along * kappa) ** 2


def _cautions(chosen: Chosen, stderr: Matrix, kappa: float) -> tuple[ShrinkageWarning, ...]:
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
    if (source.groups is not None or source.times is not None) and not chosen.compared:
        found.append(
            DataWarning(
                "These standard errors take the rows as independent, and so may be too small for "
                "rows in groups or in time."
            )
        )
    return tuple(found)
