"""Bayesian ridge: y ~ N(b₀ + Zθ, σ²/w) and θ ~ N(0, τ²I), with a flat prior on b₀."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkage.arguments import (
    Blocks,
    Numbers,
)
from shrinkage.arrays import Array, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.design.scaling import Scaling
from shrinkage.design.workspace import Workspace
from shrinkage.errors import DataError, SettingError
from shrinkage.messages import Argument
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.methods.bayes_blocks import describe_blocks, describe_family, fit_blocks, fit_family
from shrinkage.methods.blocks import with_blocks
from shrinkage.methods.ridge import ridge_result
from shrinkage.model.parts.results import BayesResult
from shrinkage.settings import Settings
from shrinkage.solvers.inference.covariance import covariance
from shrinkage.solvers.ridge.evidence import Evidence
from shrinkage.solvers.ridge.spectral import by_spectrum


@dataclass(frozen=True, eq=False)
class BayesianRidge(Method):
    sigma2: Numbers = None
    tau2: Numbers = None
    blocks: Blocks = None

    name = "bayes"
    any_family = True

    def require_suited(self, settings: Settings) -> None:
        if self.tau2 is not None and not settings.loss.quadratic:
            raise SettingError(
                *(
                    Argument("tau2"),
                    " is for squared error. With ",
                    Argument("family", settings.loss.name),
                ),
                *(", leave it to the evidence, or give ridge its ", Argument("lam"), "."),
            )

    def axes(self) -> tuple[Axis, ...]:
        """A variance that is left out is NaN, and is found by the evidence and not by tuning."""
        axis.only_one(tau2=self.tau2, blocks=self.blocks)
        given = axis.allowance("tau2", self.tau2), axis.penalty("sigma2", self.sigma2)
        for each in given:
            if each.values is not None and not np.all(np.isfinite(each.values)):
                raise SettingError(Argument(each.name), " must be finite.")
        if given[1].values is not None and given[1].values.min() == 0:
            raise SettingError(Argument("sigma2"), " must be positive.")
        return tuple(
            replace(each, values=np.array([np.nan]), tuned=False) if each.values is None else each
            for each in given
        )

    def structured(self, scaling: Scaling, workspace: Workspace) -> Scaling:
        return scaling if self.blocks is None else with_blocks(scaling, self.blocks, workspace)

    def path(self, problem: Problem, grid: Array) -> Fits:
        if (rows := problem.free_rows) < 1:
            raise DataError("The Bayesian fit needs more rows than this 1 sample or so.")
        sigma2 = axis.single(self.sigma2)
        if isinstance(problem, Objective):
            return fit_family(problem, self.blocks, sigma2)
        if self.blocks is not None:
            return fit_blocks(problem, sigma2)
        spectrum = problem.spectrum()
        responses = list(zip(spectrum.explained.T, spectrum.leftover.clip(0), strict=True))
        variances = np.array(
            [
                [Evidence(spectrum.values, *each, rows, sigma2, tau2).best() for each in responses]
                for tau2 in grid
            ]
        )
        lams = ratio(variances[..., 0], variances[..., 1], otherwise=np.inf)
        return replace(by_spectrum(spectrum, lams), extra=variances)

    def describe(self, chosen: Chosen) -> Description:
        if isinstance(chosen.problem, Objective):
            return describe_family(chosen, self.blocks)
        if self.blocks is not None:
            return describe_blocks(chosen, self.blocks)
        sigma2, tau2 = map(chosen.pick, np.moveaxis(np.asarray(chosen.fits.extra), -1, 0))
        problem = chosen.problem
        posterior = covariance(problem, problem.spectrum(), sigma2, chosen.lams, tau2, np.inf)
        coef_sd = np.sqrt(posterior.of_coefficients()).T
        result = BayesResult(
            **vars(ridge_result(chosen)), sigma2=sigma2, tau2=tau2, coef_sd=coef_sd
        )
        return Description(result, posterior)
