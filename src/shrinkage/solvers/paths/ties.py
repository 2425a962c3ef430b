"""Coefficients that can move together and change no loss: a term's classes, or a column's levels.

The lasso is least with their median at 0. Of an even number, any point between the middle two will
do. The one of those two that is nearer the mean is always taken, so a path does not jump.
"""

from dataclasses import dataclass, replace

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.weights import BARRED, PenaltyWeights
from shrinkage.table.cells.schema import Schema

MANY = 8  # levels: a training set may then lack one, whose rows the shift would move


@dataclass(frozen=True, eq=False)
class Ties:
    levels: tuple[tuple[Index, Vector, Vector], ...] = ()  # places, scales and means, by column
    unit: float = 0.0  # of the intercept, which makes up for a level that a training set lacks

    @classmethod
    def among(cls, coordinates: Coordinates, schema: Schema | None, unit: float) -> "Ties":
        """With no intercept to tie the levels, there is to be no `schema`."""
        levels = []
        for name, own in schema.text_terms.items() if schema else ():
            run = slice(*np.searchsorted(coordinates.terms, [own.start, own.stop]))
            if schema and 1 < run.stop - run.start == len(schema.levels[name]):
                places = 1 + np.arange(run.start, run.stop)
                levels.append((places, coordinates.scale[run], coordinates.centre[run]))
        return cls(tuple(levels), unit)

    def settled(self, B: Matrix, weights: PenaltyWeights) -> Matrix:
        """With each set at the one place that the rule picks."""
        if not (weights.classes or self.levels):
            return B
        shape = -1, weights.outputs, B.shape[1]
        B = B.reshape(shape).copy()
        if weights.classes:  # a smooth penalty is least, or no worse, with their mean at 0
            B -= ~weights.cornered.reshape(shape).any(axis=1, keepdims=True) * B.mean(
                axis=1, keepdims=True
            )
        if weights.plain and weights.lower is None:
            present = ~weights.barred.reshape(shape)
            l1, ridge = weights.l1.reshape(shape) * present, weights.ridge.reshape(shape) * present
            if weights.classes and l1.any():
                tied = (l1 > 0).all(axis=1)
                B -= (tied * best_shift(*(each.swapaxes(0, 1) for each in (B, l1, ridge))))[:, None]
            for places, scale, means in self.levels:
                scale, seen = scale[:, None, None], present[places]
                beta = B[places] * scale
                shift = best_shift(beta, l1[places] / scale, ridge[places] / scale**2)
                shift *= seen.sum(axis=0) > 1
                B[places] = np.where(shift == 0, B[places], seen * (beta - shift) / scale)
                B[0] += ratio(shift * (1 - np.tensordot(means, seen, 1)), self.unit)
        return B.reshape(-1, shape[2])

    def unsettled(self, B: Array, weights: PenaltyWeights) -> "Ties":
        """Without the columns that a lasso holds in place, since so many of their levels are 0.

        B has a first axis of points. Any multiple of their weights will do.
        """
        if not self.levels or not weights.plain or weights.classes:
            return self
        B, loose = B.reshape(len(B), -1, weights.outputs, B.shape[2]), []
        l1, ridge = (each.reshape(B.shape[1:]) for each in (weights.l1, weights.ridge))
        for places, scale, means in self.levels:
            run = slice(places[0], places[-1] + 1)
            own = l1[run] * (l1[run] < BARRED) / scale[:, None, None]
            sides = B[:, run] > 0, B[:, run] < 0
            most = np.maximum(*(np.einsum("pjkl,jkl->pkl", side, own) for side in sides))
            if ridge[run].any() or not (most < (0.5 - 1e-9) * own.sum(axis=0)).all():
                loose.append((places, scale, means))
        return replace(self, levels=tuple(loose))

    def of_many_levels(self) -> "Ties":
        return replace(self, levels=tuple(each for each in self.levels if len(each[0]) > MANY))


def with_levels_settled(
    problem: Problem, penalty: Penalty, response: int, active: Index, path: Matrix
) -> tuple[Index, Matrix]:
    """`Ties.settled` for a lasso's θ, as (active, points), where only summaries tell the levels."""
    owners, margins, live = problem.scaling.owners, problem.margins, problem.live
    counts = np.bincount(owners[live], minlength=owners.max(initial=0) + 1)
    used = np.bincount(owners[active], minlength=len(counts))
    if not (tied := (counts > 1) & (used >= counts - 1)).any():
        return active, path
    mixed = np.bincount(owners[live], ~margins.binary[live], len(counts)) > 0
    mixed |= np.abs(np.bincount(owners[live], margins.mean[live], len(counts)) - 1) > 1e-9
    if not (problem.scaling.intercept and (tied := tied & ~mixed).any()):
        return active, path
    levels = live[tied[owners[live]]]
    levels, support = (
        levels[owners[levels].argsort(kind="stable")],
        np.union1d(active, levels),
    )
    theta = np.zeros((len(support), path.shape[1]))
    theta[np.searchsorted(support, active)] = path
    weights = penalty.screening_rule(problem.scaling.factors, response).weights
    for count in set(counts[tied].tolist()):  # columns with as many levels go together
        terms = levels[counts[owners[levels]] == count].reshape(-1, count).T
        places, scale = np.searchsorted(support, terms), problem.units.multiplier[terms, None]
        beta = theta[places] * scale
        l1 = weights[terms, None] / scale + 0 * beta
        shift = best_shift(beta, l1, 0 * l1)
        theta[places] = np.where(shift == 0, theta[places], (beta - shift) / scale)
    return support, theta


def about_the_median(B: Matrix, weights: PenaltyWeights) -> Matrix:
    """Of the lasso's equally good fits to classes, the one whose middle is at 0."""
    if not weights.classes or not weights.plain or weights.lower is not None:
        return B
    shaped = B.reshape(-1, weights.outputs, B.shape[1])
    shrunk = weights.l1.reshape(shaped.shape).all(axis=1, keepdims=True)
    return np.asarray(shaped - np.median(shaped, 1, keepdims=True) * shrunk).reshape(B.shape)


def best_shift(values: Array, l1: Array, ridge: Array) -> Array:
    """Down the first axis, the c with least Σ l1·|v − c| + ½ ridge·(v − c)², or else 0."""
    total, curvature, moment = l1.sum(axis=0), ridge.sum(axis=0), (ridge * values).sum(axis=0)
    if not total.any():
        return ratio(moment, curvature)
    pull, held = (l1 * np.sign(values)).sum(axis=0) + moment, (l1 * (values == 0)).sum(axis=0)
    if (np.abs(pull) < held - 2e-9 * total).all():  # so many are 0 that no sort is needed
        return np.zeros(pull.shape)
    # In flat places, since `take_along_axis` would build an index for each axis.
    each = np.arange(total.size).reshape(total.shape)
    order = values.argsort(axis=0) * total.size + each
    ranked, weights = values.take(order), l1.take(order)
    slopes = above = 2 * weights.cumsum(axis=0) - total  # that of the sizes, just above each value
    if is_curved := curvature.any():
        slopes = above + curvature * ranked - moment

    def first(side: float) -> Index:
        rising = slopes > side * total
        rising[-1] = True
        return np.asarray(rising.argmax(axis=0) * total.size + each)

    low, high = ranked.take(lowest := first(-1e-9)), ranked.take(first(1e-9))
    mean = ratio((l1 * values).sum(axis=0), total)
    median = np.where(mean - low <= (high - mean) * (1 + 1e-6), low, high) * (total > 0)
    if not is_curved:
        return np.asarray(median)
    between = ratio(moment - (above.take(lowest) - 2 * weights.take(lowest)), curvature)
    return np.asarray(np.where(curvature > 0, np.minimum(low, between), median))
