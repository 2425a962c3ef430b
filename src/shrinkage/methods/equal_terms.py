"""A selector under which every column with no effect is as likely to be chosen as any other.

Left alone, a column of many levels has many tries, and a rare level's score has a long tail.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from shrinkage.arrays import Mask, Vector, ratio
from shrinkage.design.routes.base import Design
from shrinkage.design.scaling import Scaling
from shrinkage.methods.base import Method
from shrinkage.methods.group_lasso import GroupLasso
from shrinkage.methods.stepwise import Stepwise
from shrinkage.methods.subsets import SubsetMethod

LEVELS = np.geomspace(1e-3, 3, 28)  # of tests, as multiples of a column's chance
MOST_SKEW = 8**0.5  # that of one squared normal


def on_equal_terms(
    method: Method, design: Design, scaling: Scaling, competing: Mask, chance: float
) -> tuple[Method, Scaling]:
    """For standardised terms. Each column with a `competing` one is to be chosen by this chance."""
    counts = np.bincount(scaling.owners, competing)[scaling.owners].astype(int).clip(1)
    if isinstance(method, SubsetMethod):
        return (_by_tests(method, chance) if np.ptp(counts[competing]) else method), scaling
    each = 1 - (1 - chance) ** (1 / counts)  # of a term, by Šidák's rule
    bars = np.maximum(np.sqrt(chdtri(1, each)), _skewed_bars(design, each))
    usual = np.sqrt(chdtri(1, chance))
    if isinstance(method, GroupLasso):
        together = np.sqrt(chdtri(counts, chance) / counts) if scaling.blocks is None else usual
        bars = method.lasso_share * bars + (1 - method.lasso_share) * together
    return method, replace(scaling, factors=scaling.factors * np.where(competing, bars / usual, 1))


def _by_tests(method: SubsetMethod, chance: float) -> Method:
    """A fall in the error favours the wider column, where a test allows for its width."""
    steps = method if isinstance(method, Stepwise) else Stepwise()
    if steps.p_value is not None:
        return steps
    return replace(steps, size=None, p_value=np.minimum(chance * LEVELS, 1))


def _skewed_bars(design: Design, chances: Vector) -> Vector:
    """The score that each 0/1 term passes by this chance, from a χ² that is as skewed as it is.

    The score of a rare level is the mean of a few values of y, and keeps much of their long tail.
    """
    margins, Y = design.margins, design.sample.batch.responses
    Y = (Y - Y.mean(axis=0)) * (not design.source.target.loss.robust)
    of_y = np.abs(ratio(np.mean(Y**3, axis=0), Y.std(axis=0) ** 3)).mean()
    shares = (margins.mean * margins.binary)[: margins.width]
    of_terms = ratio(np.abs(1 - 2 * shares), np.sqrt((shares * (1 - shares)).clip(0)))
    skews = (of_y * of_terms / np.sqrt(margins.rows / 2)).clip(1e-3, MOST_SKEW)
    dof = 8 / skews**2
    return np.asarray((chdtri(dof, chances) - dof) / np.sqrt(2 * dof))
