"""Cox's partial likelihood, from sums over the rows that are at risk.

Half the loss is Σ w̄ log(Te) − Σ w·event·η, where e = w·exp η. The linear map T has a row, a *term*,
for each event time under Breslow's ties, and for each event under Efron's. It is held as a list of
additions: running sums along time, and a tree of intervals for rows that start late. Nothing is
subtracted, so a small risk set keeps its digits after a large row has left it.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import reduce

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, column_max, ratio
from shrinkage.design.sweeps.columns import Coupling
from shrinkage.design.sweeps.device_sums import Additions, Stage, stages
from shrinkage.losses.spells import Spells, Timeline
from shrinkage.runtime.devices import HOST, Device
from shrinkage.runtime.jit import kernel
from shrinkage.runtime.once import once
from shrinkage.runtime.simd import LANES, double, put_window, window

TINY = 1e-100  # of the largest risk: a total under it is worked out again on a scale of its own
POOL = 0.4  # in the log of a total


class RiskSets:
    """Nodes are the rows, then the sums on the way, then the terms."""

    def __init__(self, spells: Spells, weights: Vector, efron: bool) -> None:
        self.line, self.rows, self._event, self._efron = (
            spells.timeline,
            len(weights),
            spells.event,
            efron,
        )
        line, counts = self.line, self.line.counts
        self.when = np.arange(len(counts)).repeat(counts if efron else 1)  # of each term
        failing, outliving = self.rows, self.rows + len(counts)
        additions = [
            (line.failed, failing + line.last[line.failed], 1.0),
            *_outliving(line, outliving),
        ]
        self.has_late_rows = bool(np.any(_late(line)[line.last > line.first]))
        self.first_term = max(
            int(to.max(initial=outliving + len(counts))) + 1 for _, to, _ in additions
        )
        terms = self.first_term + np.arange(len(self.when))
        additions += [(outliving + self.when, terms, 1.0), (failing + self.when, terms, 1.0)]
        self._additions = additions
        self._pairs = tuple(
            np.concatenate([each[k] for each in additions]).astype(np.uint64) for k in (0, 1)
        )
        self._weigh(weights[:, None])

    def weighted(self, weights: Matrix) -> "RiskSets":
        """With weights for each lane, of which 0 leaves a row out."""
        other = copy(self)
        other._weigh(weights)
        return other

    def of_lanes(self, lanes: Index | Mask | slice) -> "RiskSets":
        count = self.logs.shape[1]
        if count == 1 or np.array_equal(lanes := np.arange(count)[lanes], np.arange(count)):
            return self
        other = copy(self)
        for name in "events", "logs", "weights", "_left":
            setattr(other, name, getattr(self, name).take(lanes, 1))
        other._stages = {}
        return other

    def _weigh(self, weights: Matrix) -> None:
        failed, firsts = weights[self.line.failed], self.line.counts.cumsum() - self.line.counts
        with np.errstate(divide="ignore"):
            self.events, self.logs = weights * self._event[:, None], np.log(weights)
        self.weights = np.add.reduceat(failed, firsts) if len(firsts) else failed
        self._left = np.ones_like(self.weights)  # the share of a time's events that a term counts
        if self._efron and len(firsts):
            present = (failed > 0) * 1.0
            counts = np.add.reduceat(present, firsts)
            later = counts.cumsum(axis=0)[self.when] - present.cumsum(axis=0) + present
            self._left = ratio(later, counts[self.when])
            self.weights = ratio(self.weights, counts)[self.when] * present
        self._stages = dict[Device, tuple[list[Stage], list[Stage]]]()

    @property
    def additions(self) -> tuple[Index, Index, Matrix]:
        """Their sources and targets, and the factors of the last ones. The others' are 1."""
        return self._pairs[0], self._pairs[1], self._left

    def least_deviance(self) -> float:
        """Were each time's events to have all its risk, and equal shares of it."""
        weights = self.weights[:, 0]
        return float(
            2 * weights @ np.log(self._left[:, 0] * np.bincount(self.when, weights)[self.when])
        )

    def gathered(self, of_rows: Matrix, scales: Matrix | None = None) -> Matrix:
        """T times (rows, lanes)."""
        if Device.of(of_rows) is not HOST:
            return self._on_device(of_rows if scales is None else of_rows * scales, forward=True)
        nodes = np.zeros((self.first_term + len(self.when), of_rows.shape[1]))
        if scales is None:
            nodes[: self.rows] = of_rows
        else:
            np.multiply(of_rows, scales, out=nodes[: self.rows])
        _add(*self.additions, nodes, False)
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
        left = _share(*self.additions, self.weights, risks, waiting, nodes, inverse)
        return inverse, nodes[: self.rows], left

    def spread(self, of_terms: Matrix) -> Matrix:
        """Tᵀ times (terms, lanes)."""
        if Device.of(of_terms) is not HOST:
            return self._on_device(of_terms.astype(np.float64, copy=False), forward=False)
        nodes = np.zeros((self.first_term + len(self.when), of_terms.shape[1]))
        nodes[self.first_term :] = of_terms
        _add(*self.additions, nodes, True)
        return nodes[: self.rows]

    def _on_device(self, values: Matrix, forward: bool) -> Matrix:
        device, count = Device.of(values), self.first_term + len(self.when)
        if device not in self._stages:
            self._stages[device] = stages(
                [*self._additions[:-1], (*self._additions[-1][:2], self._left)], count, device
            )
        others = device.zeros((count - len(values), values.shape[1]))
        nodes = np.concatenate([values, others] if forward else [others, values])
        for stage in self._stages[device][not forward]:
            nodes = stage(nodes)
        return nodes[self.first_term :] if forward else nodes[: self.rows]


def deviances(sets: Sequence[RiskSets], eta: Matrix) -> Matrix:
    """(sets, lanes). All the lanes share each one's weights."""
    if Device.of(eta) is not HOST or not len(sets[0].when):
        return np.array([Hazards(each, eta).deviance() for each in sets])
    relative, found = eta - eta.max(), []
    risks, at_events = np.exp(relative), relative[failed := sets[0].line.failed].astype(float)
    for each in sets:
        weights = each.weights[:, 0]
        totals = each.gathered(risks, np.exp(each.logs)).astype(eta.dtype, copy=False)
        totals[np.flatnonzero(weights == 0)] = 1
        if totals.min() > 1e-25:
            found.append(
                2 * (weights @ np.log(totals).astype(float) - each.events[failed, 0] @ at_events)
            )
        else:
            found.append(Hazards(each, eta).deviance())
    return np.array(found)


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


@kernel
def _add(sources: Index, targets: Index, factors: Matrix, nodes: Matrix, back: bool) -> None:
    """The additions in order, or their transpose."""
    plain, own, lanes = len(sources) - len(factors), factors.shape[1] > 1, nodes.shape[1]
    for step in range(len(sources)):
        k = len(sources) - 1 - step if back else step
        source, target = (targets[k], sources[k]) if back else (sources[k], targets[k])
        whole, factor = lanes - lanes % LANES, double(1.0 if k < plain else factors[k - plain, 0])
        for lane in range(0, whole, LANES):
            if own and k >= plain:
                factor = window(factors, (k - plain) * lanes + lane)
            added, at = (
                factor * window(nodes, np.int64(source) * lanes + lane),
                np.int64(target) * lanes + lane,
            )
            put_window(nodes, at, window(nodes, at) + added)
        for lane in range(whole, lanes):
            nodes[target, lane] += nodes[source, lane] * (
                1.0 if k < plain else factors[k - plain, lane * own]
            )


@kernel
def _share(
    sources: Index,
    targets: Index,
    factors: Matrix,
    weights: Matrix,
    risks: Matrix,
    waiting: Mask,
    nodes: Matrix,
    inverse: Matrix,
) -> bool:
    first, lanes, left = len(nodes) - len(inverse), nodes.shape[1], False
    own_weights = weights.shape[1] > 1
    flat, own = nodes.reshape(nodes.size), risks.reshape(risks.size)
    for k in range(len(flat)):
        flat[k] = own[k] if k < len(own) else 0.0
    _add(sources, targets, factors, nodes, False)
    for term in range(len(inverse)):
        for lane in range(lanes):
            total = nodes[first + term, lane]
            inverse[term, lane] = 1 / total if waiting[term, lane] and not total < TINY else 0.0
            waiting[term, lane] &= total < TINY
            left |= waiting[term, lane]
            nodes[first + term, lane] = weights[term, lane * own_weights] * inverse[term, lane]
    for k in range(first * lanes):
        flat[k] = 0.0
    _add(sources, targets, factors, nodes, True)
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
        top, waiting = column_max(logs), ~Device.of(eta).zeros((len(sets.when), eta.shape[1]), bool)
        waiting &= sets.weights > 0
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
        half = (self.sets.weights * self.log_totals).sum(axis=0) - (
            self.sets.events * self.eta
        ).sum(axis=0)
        return np.asarray(2 * half)

    def coupling(self, scale: Vector) -> Coupling | None:
        """Half the Hessian in η, over `scale`. Where risks differ too much, its bound must do."""
        if len(self._scales) > 1:
            return None
        sets, (only,) = self.sets, self._scales
        c, nodes = sets.weights * only.inverse**2 / scale, sets.first_term + len(sets.when)
        trace = (self.expected - only.risks**2 * sets.spread(c) * scale).clip(0).sum(axis=0)
        return Coupling.of(self.expected / scale, only.risks, c, sets.additions, nodes, trace)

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
        counted = np.maximum.accumulate(np.arange(len(sets.when)) * (sets.weights[:, 0] > 0))
        steps = np.abs(np.diff(self.log_totals[counted, 0])) + np.diff(sets.line.strata[sets.when])
        pools = np.unique(np.append(0, steps.cumsum() // POOL), return_inverse=True)[1]
        if sets.has_late_rows or pools[-1] >= most:
            return None
        amounts, weights = np.zeros((len(pools), pools[-1] + 1)), sets.weights[:, 0]
        amounts[np.arange(len(pools)), pools] = ratio(
            weights, np.sqrt(np.bincount(pools, weights))[pools]
        )
        return self._spread(amounts)

    def curved(self, change: Matrix) -> Matrix:
        """Half the Hessian in η, times a change in η."""
        product: Matrix = self.expected * change
        product -= self._spread(self.sets.weights * self.means(change))
        return product

    def covariances(self, Z: Matrix, means: Matrix, factors: Vector) -> Matrix:
        """For one lane: the sum of the risk sets' covariances, each times a factor of its own."""
        weights = self.sets.weights * factors[:, None]
        return np.asarray(Z.T @ (self._spread(weights) * Z) - means.T @ (weights * means))

    def scores(self, Z: Matrix) -> Matrix:
        """For one lane: each row's part in −½ the gradient, with its part in others' risk sets."""
        sets, means = self.sets, self.means(Z)
        firsts = np.searchsorted(sets.when, np.arange(len(sets.line.times)))
        at_times = np.add.reduceat(means, firsts) / np.bincount(sets.when)[:, None]
        scores, failed = -self.curved(Z), sets.line.failed
        scores[failed] += sets.events[failed] * (Z[failed] - at_times[sets.line.last[failed]])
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
