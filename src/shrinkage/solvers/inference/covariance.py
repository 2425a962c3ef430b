"""The covariance of θ in the Gaussian model, for least squares and the Bayesian fit alike."""

import numpy as np

from shrinkage.arrays import Vector
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.model.parts.intervals import Covariance


def covariance(
    problem: Problem, spectrum: Spectrum, sigma2: Vector, lams: Vector, tau2: Vector, dof: float
) -> Covariance:
    """σ²(G + λI)⁻¹ where the data speak, and the prior's τ² where they do not."""
    margins, blind = problem.margins, len(spectrum.values) < len(spectrum.support)
    return Covariance(
        problem.units,
        spectrum.support,
        np.asarray(spectrum.basis),
        variances=sigma2 / (spectrum.values[:, None] + lams),
        outside=tau2 * blind,
        sigma2=sigma2,
        centre_variance=sigma2 / margins.weight * problem.scaling.intercept,
        noise=sigma2 * margins.rows / margins.weight,
        dof=dof,
    )
