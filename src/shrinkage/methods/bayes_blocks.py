"""Bayesian ridge with a prior variance for each block: ridge at λ = 1, on terms scaled by τ/σ."""

from dataclasses import replace

import numpy as np

from shrinkage.arguments import Blocks
from shrinkage.arrays import Index, Vector, ratio
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Problem, Root
from shrinkage.design.routes.objective import Objective
from shrinkage.design.scaling import Scaling
from shrinkage.errors import OptimalityWarning, SettingError
from shrinkage.messages import Argument
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.blocks import blocks_of, numbered
from shrinkage.model.parts.coefficients import Listed
from shrinkage.model.parts.results import BayesResult, BlocksResult
from shrinkage.penalties.ridge import RidgePenalty
from shrinkage.solvers.inference.covariance import covariance
from shrinkage.solvers.ridge.block_evidence import Candidate, likeliest
from shrinkage.solvers.ridge.laplace import Posterior, by_laplace


def _unsettled() -> OptimalityWarning:
    return OptimalityWarning(
        "The evidence has no clear peak: these blocks can fit y all but exactly, so the intervals "
        "will be too narrow. Use fewer ",
        *(Argument("blocks"), ", or give ", Argument("sigma2"), "."),
        topic="optimality",
    )


def fit_family(problem: Objective, given: Blocks, sigma2: float) -> Fits:
    blocks = blocks_of(problem.scaling) * (given is not None)
    fits = by_laplace(problem, blocks, sigma2)
    assert isinstance(fits.extra, Posterior)
    return fits if fits.extra.is_peak else replace(fits, cautions=(*fits.cautions, _unsettled()))


def describe_family(chosen: Chosen, given: Blocks) -> Description:
    found, scaling = chosen.fits.extra, chosen.problem.scaling
    assert isinstance(found, Posterior)
    sigma2, live = np.full(1, found.dispersion), chosen.problem.live
    if given is None:
        tau2, bound = (
            np.full(1, found.variances[live].max(initial=0)),
            chosen.size_under(RidgePenalty()),
        )
        return Description(
            BayesResult(ratio(sigma2, tau2, np.inf), bound, None, sigma2, tau2, found.sds)
        )
    blocks, names = numbered(given, chosen.design.source.schema)
    tau2, df = np.zeros(len(names)), np.bincount(blocks, found.df, len(names))
    tau2[blocks[live]] = found.variances[live]
    return Description(BlocksResult(sigma2, found.sds, *_by_name(scaling, blocks, names, tau2, df)))


def _by_name(
    scaling: Scaling, blocks: Index, names: list[str], *figures: Vector
) -> list[dict[str, float]]:
    shrunk = np.unique(blocks[scaling.used & ~scaling.kept]).tolist()
    return [{names[block]: float(each[block]) for block in shrunk} for each in figures]


def fit_blocks(problem: Problem, sigma2: float) -> Fits:
    if len(problem.total) > 1:
        raise SettingError(Argument("blocks"), " are for one response. Fit each on its own.")
    root = problem.root()
    blocks = np.unique(blocks_of(problem.scaling)[root.support], return_inverse=True)[1]
    found, is_peak = likeliest(root, blocks, problem.free_rows, sigma2)
    return Fits(
        Listed((root.support,), (found.theta[:, None],)),
        lambda: np.full((1, 1), found.gammas @ found.traces),
        cautions=() if is_peak else (_unsettled(),),
        extra=found,
    )


def describe_blocks(chosen: Chosen, given: Blocks) -> Description:
    problem, found = chosen.problem, chosen.fits.extra
    assert isinstance(found, Candidate)
    root, units, sigma2 = found.root, problem.units, np.full(1, found.sigma2)
    scales = np.zeros(len(units.centre))
    scales[root.support] = np.sqrt(found.gammas[found.blocks])
    used = scales[root.support] > 0
    terms = root.support[used]
    scaled = Root(
        terms,
        root.A[:, used] * scales[terms],
        root.b,
        root.leftover,
        root.noise[used] * scales[terms],
    )
    kept = units.kept and replace(units.kept, on_inputs=units.kept.on_inputs * scales)
    posterior = replace(
        covariance(problem, decompose.from_root(scaled, False), sigma2, np.ones(1), sigma2, np.inf),
        units=replace(units, multiplier=units.multiplier * scales, kept=kept),
    )
    blocks, names = numbered(given, chosen.design.source.schema)
    tau2, df = np.zeros((2, len(names)))
    tau2[blocks[root.support]] = (found.sigma2 * found.gammas)[found.blocks]
    df[blocks[root.support]] = (found.gammas * found.traces)[found.blocks]
    by_name = _by_name(problem.scaling, blocks, names, tau2, df)
    result = BlocksResult(sigma2, np.sqrt(posterior.of_coefficients()).T, *by_name)
    return Description(result, posterior)
