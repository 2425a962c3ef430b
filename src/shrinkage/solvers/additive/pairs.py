"""The search for pairs of columns whose joint effect the model so far lacks."""

from collections.abc import Sequence

import numpy as np

from shrinkage.arrays import Matrix, Vector, spans
from shrinkage.design.tables.stacks import Axes, Stack
from shrinkage.solvers.additive.evidence import Evidence

MOST_LOOKUPS = 5e7  # rows times candidates: with more, some of the rows are scored
LEAST_ROWS = 20_000
TESTED_AT_ONCE = 128
FALSE_SHARE = 0.2  # of the pairs found, where there are `MANY`. Fewer are held to a stricter test.
MANY = 8
HEREDITY = 0.3  # the power of two columns' own strengths by which their pair is likelier

Pair = tuple[int, int]


def entering(
    axes: Axes,
    untried: Sequence[Pair],
    found: int,
    strengths: Vector,
    residual: Matrix,
    strict: bool,
) -> list[Pair]:
    """The likeliest first, by Benjamini and Hochberg's rule, counting those already `found`.

    If `strict`, as a tariff must be, by Bonferroni's.
    """
    if not untried:
        return []
    every = int(residual.shape[1] / max(MOST_LOOKUPS / len(untried), LEAST_ROWS)) + 1
    if every > 1:  # at random, since a table may have a period
        rows = np.flatnonzero(np.random.default_rng(0).random(residual.shape[1]) * every < 1)
        axes, residual = axes.among(rows), np.ascontiguousarray(residual[:, rows])
    # By the family's own variance, an unequal spread or a few large errors pass for many pairs.
    information = residual**2
    pairs, slots = np.array(untried), np.array([axis.count for axis in axes.axes])
    by_size, logs = np.lexsort(slots[pairs].T), np.empty(len(pairs))
    for run in spans(len(pairs), 1, TESTED_AT_ONCE):
        stack = Stack(axes, pairs[by_size[run]])
        scores = stack.along(stack.summed(residual))
        own = stack.along(stack.summed(information), squared=True)
        logs[by_size[run]] = Evidence(stack.parts, scores, own).log_pvalues()
    priors = ((strengths + 1) ** HEREDITY)[pairs].prod(axis=1)
    logs -= np.log(priors / priors.mean())
    order, ranks = np.argsort(logs, kind="stable"), found + 1 + np.arange(len(pairs))
    counted = 1 if strict else ranks
    allowed = FALSE_SHARE * np.minimum(counted / MANY, 1) * counted / ranks[-1]
    passed = np.flatnonzero(logs[order] <= np.log(allowed))
    return [untried[place] for place in order[: passed.max(initial=-1) + 1]]
