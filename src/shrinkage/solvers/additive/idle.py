"""Which tables do nothing, and so drop out."""

import numpy as np

from shrinkage.arrays import Mask, Vector
from shrinkage.solvers.additive.pairs import MANY
from shrinkage.solvers.additive.smoother import Block

UNRELATED = 0.001  # the p-value of a column on its own
NEGLIGIBLE = 0.05  # of the deviance over the dispersion
REFUTED, PROVED = -1, 5  # logs of a pair's Bayes factor
DWARFED, DWARFED_AMONG_FEW = 0.015, 0.1  # of what the strongest pair removes from the deviance


def idle_columns(block: Block, log_pvalues: Vector) -> Mask:
    """`log_pvalues` are of each column on its own.

    Correlated columns share out one effect, so each may seem idle beside the others. So may each
    of very many faint effects, which are then kept if they show together.
    """
    unrelated = log_pvalues > np.log(UNRELATED)
    doubtful = unrelated & (block.evidence.gains(block.sizes) < 0)
    doubtful &= not block.evidence.shared(unrelated[:, None]).any()
    return np.asarray(doubtful | (block.strengths < NEGLIGIBLE / 2))


def idle_pairs(block: Block) -> Mask:
    """Each has passed a test, which a strong pair makes easier for the rest."""
    gains, strengths = block.evidence.gains(block.sizes), block.strengths
    least = DWARFED_AMONG_FEW if len(gains) < MANY else DWARFED
    dwarfed = (gains < PROVED) & (strengths < least * strengths.max())
    return np.asarray(dwarfed | (gains < REFUTED) | (strengths < NEGLIGIBLE))
