"""Cox's partial likelihood, from sums over the rows that are at risk.

Half the loss is Σ w̄ log(Te) − Σ w·event·η, where e = w·exp η. The linear map T has a row, a *term*,
for each event time under Breslow's ties, and for each event under Efron's. It is held as a list of
additions: running sums along time, and a tree of intervals for rows that start late. Nothing is
subtracted, so a small risk set keeps its digits after a large row has left it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.design.sweeps.placed_sums import Additions, Stage, stages
from shrinkage.losses.spells import Spells, Timeline
from shrinkage.runtime.devices import HOST, Device
from shrinkage.runtime.jit import kernel
from shrinkage.runtime.once import once

TINY = 1e-100  # of the largest risk: a total under it is worked out again on a scale of its own
POOL = 0.4  # in the log of a total


class RiskSets:
    """Nodes are the rows, then the sums on the way, then the terms."""

    def __init__(self, spells: Spells, weights: Vector, efron: bool) -> None:
        line, self.rows = spells.timeline, len(weights)
        counts, when = line.counts, line.last[line.failed]
        self.line, self.events, self.logs = line, weights * spells.event, np.log(weights)[:, None]
        each = counts if efron else np.ones_like(counts)
        self.when = np.arange(len(counts)).repeat(each)  # of each term
        self.weights = (np.bincount(when, weights[line.failed], len(counts)) / each)[
            self.when, None
        ]
        self._left = left = (each.cumsum()[self.when] - np.arange(len(self.when))) / each[self.when]

        failing, outliving = self.rows, self.rows + len(counts)
        additions = [(line.failed, failing + when, 1.0), *_outliving(line, outliving)]
        self.has_late_rows = bool(np.any(_late(line)[line.last > line.first]))
        self.first_term = max(
            int(to.max(initial=outliving + len(counts))) + 1 for _, to, _ in additions
        )
        terms = self.first_term + np.arange(len(self.when))
        additions += [(outliving + self.when, terms, 1.0), (failing + self.when, terms, left)]
        sources, targets = (np.concatenate([each[k] for each in additions]) for k in (0, 1))
        factors = np.concatenate([np.broadcast_to(by, len(to)) for _, to, by in additions])
        self._forward = sources.astype(np.uint64), targets.astype(np.uint64), factors
        self._backward = _turned(*self._forward)
        self._additions, self._stages = additions, dict[Device, tuple[list[Stage], list[Stage]]]()

    def least_deviance(self) -> float:
        """Were each time's events to have all its risk, and equal shares of it."""
        weights = self.weights[:, 0]
        return float(2 * weights @ np.log(self._left * np.bincount(self.when, weights)[self.when]))

    def gathered(self, of_rows: Matrix, scales: Matrix | None = None) -> Matrix:
        """T times (rows, lanes)."""
        if Device.of(of_rows) is not HOST:
            return self._placed(of_rows if scales is None else of_rows * scales, forward=True)
        nodes = np.zeros((self.first_term + len(self.when), of_rows.shape[1]))
        if scales is None:
            nodes[: self.rows] = of_rows
        else:
            np.multiply(of_rows, scales, out=nodes[: self.rows])
        _add(*self._forward, nodes)
        return nodes[self.first_term :]

    def shared(self, risks: Matrix, waiting: Mask) -> tuple[Matrix, Matrix, bool]:
        """1/Te and e·Tᵀ(w̄/Te), of the waiting terms that are not tiny; and whether any still wait.

        It is one call, since each step of a fit makes it.
        """
        if Device.of(risks) is not HOST:
            totals = self.gathered(risks)
            inverse = np.where(waiting & ~(totals < TINY), 1 / np.maximum(totals, TINY), 0.0)
            waiting &= totals < TINY
            return inverse, risks * self.spread(self.weights * inverse), bool(waiting.any())
        nodes, inverse = (
            np.empty((self.first_term + len(self.when), risks.shape[1])),
            np.empty(waiting.shape),
        )
        left = _share(self._forward, self._backward, self.weights, risks, waiting, nodes, inverse)
        return inverse, nodes[: self.rows], left

    def spread(self, of_terms: Matrix) -> Matrix:
        """Tᵀ times (terms, lanes)."""
        if Device.of(of_terms) is not HOST:
            return self._placed(of_terms.astype(np.float64, copy=False), forward=False)
        nodes = np.zeros((self.first_term + len(self.when), of_terms.shape[1]))
        nodes[self.first_term :] = of_terms
        _add(*self._backward, nodes)
        return nodes[: self.rows]

    def _placed(self, values: Matrix, forward: bool) -> Matrix:
        device, count = Device.of(values), self.first_term + len(self.when)
        if device not in self._stages:
            self._stages[device] = stages(self._additions, count, device)
        others = device.zeros((count - len(values), values.shape[1]))
        nodes = np.concatenate([values, others] if forward else [others, values])
        for stage in self._stages[device][not forward]:
            nodes = stage(nodes)
        return nodes[self.first_term :] if forward else nodes[: self.rows]


def _late(line: Timeline) -> Mask:
    """The rows that start after their stratum's first event."""
    late: Mask = np.concatenate([[False], np.diff(line.strata) == 0, [False]])[line.first]
    return late


def _outliving(line: Timeline, node: int) -> Iterator[Additions]:
    """What leaves in `node` + k the sum over the rows that lived through time k."""
    count, rows = len(line.times), np.flatnonzero(line.last > line.first)
    late, earlier = _late(line)[rows], 1 + np.flatnonzero(np.diff(line.strata) == 0)[::-1]
    early = rows[~late]
    yield early, node + line.last[early] - 1, 1.0
    yield node + earlier, node + earlier - 1, 1.0
    if not len(rows := rows[late]):
        return
    tree, low, high = node + count, line.first[rows] + count, line.last[rows] + count
    while len(rows):
        yield rows[low % 2 == 1], tree + low[low % 2 == 1], 1.0
        yield rows[high % 2 == 1], tree + high[high % 2 == 1] - 1, 1.0
        low, high = (low + 1) // 2, high // 2
        rows, low, high = (each[low < high] for each in (rows, low, high))
    for depth in range(1, (2 * count - 1).bit_length()):
        branches = np.arange(2**depth, min(2 ** (depth + 1), 2 * count))
        yield tree + branches // 2, tree + branches, 1.0
    yield tree + count + np.arange(count), node + np.arange(count), 1.0


def _turned(sources: Index, targets: Index, factors: Vector) -> tuple[Index, Index, Vector]:
    return targets[::-1].copy(), sources[::-1].copy(), factors[::-1].copy()


@kernel
def _add(sources: Index, targets: Index, factors: Vector, nodes: Matrix) -> None:
    if nodes.shape[1] == 1:
        for k in range(len(factors)):
            nodes[targets[k], 0] += factors[k] * nodes[sources[k], 0]
        return
    for k in range(len(factors)):
        source, target, factor = nodes[sources[k]], nodes[targets[k]], factors[k]
        for lane in range(len(source)):
            target[lane] += factor * source[lane]


@kernel
def _share(
    forward: tuple[Index, Index, Vector],
    backward: tuple[Index, Index, Vector],
    weights: Matrix,
    risks: Matrix,
    waiting: Mask,
    nodes: Matrix,
    inverse: Matrix,
) -> bool:
    first, lanes, left = len(nodes) - len(inverse), nodes.shape[1], False
    flat, own = nodes.reshape(nodes.size), risks.reshape(risks.size)
    for k in range(len(flat)):
        flat[k] = own[k] if k < len(own) else 0.0
    _add(forward[0], forward[1], forward[2], nodes)
    for term in range(len(inverse)):
        for lane in range(lanes):
            total = nodes[first + term, lane]
            inverse[term, lane] = 1 / total if waiting[term, lane] and not total < TINY else 0.0
            waiting[term, lane] &= total < TINY
            left |= waiting[term, lane]
            nodes[first + term, lane] = weights[term, 0] * inverse[term, lane]
    for k in range(first * lanes):
        flat[k] = 0.0
    _add(backward[0], backward[1], backward[2], nodes)
    for k in range(len(own)):
        flat[k] *= own[k]
    return left


@dataclass(frozen=True, eq=False)
class _Scale:
    """The terms that can be worked out beside one largest risk. Nearly always that is all."""

    top: Vector
    risks: Matrix  # e, divided by exp(top)
    inverse: Matrix  # 1/Te for its terms, and 0 for the others


class Hazards:
    """The risk sets at one η in each lane. Every array is (rows or terms, lanes)."""

    def __init__(self, sets: RiskSets, eta: Matrix) -> None:
        self.sets, self.eta, logs = sets, eta, np.add(eta, sets.logs, order="C")
        top, waiting = logs.max(axis=0), ~Device.of(eta).zeros((len(sets.when), eta.shape[1]), bool)
        risks = np.exp(logs - top)
        # `expected` is each row's weighted number of events.
        inverse, self.expected, left = sets.shared(risks, waiting)
        self._scales = [_Scale(top, risks, inverse)]
        while left:
            at_risk = np.where(sets.spread(waiting) > 0, logs, -np.inf)
            top = np.where(waiting.any(axis=0), at_risk.max(axis=0), top)
            risks = np.exp(np.minimum(logs - top, 0))
            inverse, expected, left = sets.shared(risks, waiting)
            self.expected += expected
            self._scales.append(_Scale(top, risks, inverse))

    @once
    def log_totals(self) -> Matrix:
        """log Te."""
        return _total(
            (each.top - np.log(np.where(each.inverse, each.inverse, 1))) * (each.inverse != 0)
            for each in self._scales
        )

    def deviance(self) -> Vector:
        half: Vector = self.sets.weights[:, 0] @ self.log_totals - self.sets.events @ self.eta
        return 2 * half

    def means(self, values: Matrix) -> Matrix:
        """Over each term's risk set, weighted by e. With one lane, of any number of columns."""
        parts = []
        for each in self._scales:
            parts.append(self.sets.gathered(values, each.risks))
            parts[-1] *= each.inverse
        return _total(parts)

    def pooled(self, most: int) -> Matrix | None:
        """For one lane: (rows, pools), which makes √w̄ times the mean of each run of like terms.

        A risk set that has lost little of its total has much the same mean. None if that leaves
        more than `most` pools, or if rows enter late, so that the total does not tell.
        """
        sets = self.sets
        steps = np.abs(np.diff(self.log_totals[:, 0])) + np.diff(sets.line.strata[sets.when])
        pools = np.unique(np.append(0, steps.cumsum() // POOL), return_inverse=True)[1]
        if sets.has_late_rows or pools[-1] >= most:
            return None
        amounts, weights = np.zeros((len(pools), pools[-1] + 1)), sets.weights[:, 0]
        amounts[np.arange(len(pools)), pools] = (
            weights / np.sqrt(np.bincount(pools, weights))[pools]
        )
        return self._spread(amounts)

    def curved(self, change: Matrix) -> Matrix:
        """Half the Hessian in η, times a change in η."""
        product: Matrix = self.expected * change
        product -= self._spread(self.sets.weights * self.means(change))
        return product

    def scores(self, Z: Matrix) -> Matrix:
        """For one lane: each row's part in −½ the gradient, with its part in others' risk sets."""
        sets, means = self.sets, self.means(Z)
        firsts = np.searchsorted(sets.when, np.arange(len(sets.line.times)))
        at_times = np.add.reduceat(means, firsts) / np.bincount(sets.when)[:, None]
        scores, failed = -self.curved(Z), sets.line.failed
        scores[failed] += sets.events[failed, None] * (Z[failed] - at_times[sets.line.last[failed]])
        return scores

    def _spread(self, amounts: Array) -> Matrix:
        parts = []
        for each in self._scales:
            parts.append(self.sets.spread(amounts * each.inverse))
            parts[-1] *= each.risks
        return _total(parts)


def _total(parts: Iterable[Matrix]) -> Matrix:
    total: Matrix = reduce(np.add, parts)
    return total
