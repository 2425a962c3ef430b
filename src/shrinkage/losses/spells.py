"""When each row was at risk, and how well a score orders the events."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from shrinkage.arrays import EPSILON, Index, Mask, Matrix, Vector, ratio, spans

TIED = EPSILON**0.5  # times that differ by less than this share of their size are one

Stratum: TypeAlias = str | tuple[str, ...]  # a level, or one for each of several columns


@dataclass(frozen=True, eq=False)
class Timeline:
    """The distinct times of events, stratum after stratum, and where the rows lie along them."""

    times: Vector
    strata: Index
    first: Index  # each row lived through the times from `first` up to, but not including, `last`
    last: Index  # which for an event is its own
    failed: Index  # the rows with an event, in the order of their times

    @property
    def counts(self) -> Index:
        """Of the events at each time."""
        return np.bincount(self.last[self.failed], minlength=len(self.times))


@dataclass(frozen=True, eq=False)
class Spells:
    """A row is at risk after its start, up to and including its stop."""

    start: Vector  # −∞ where none was given
    stop: Vector
    event: Mask
    stratum: Index
    labels: tuple[Stratum, ...] | None = None

    def __getitem__(self, rows: Index | Mask | slice) -> Self:
        parts = self.start, self.stop, self.event, self.stratum
        start, stop, event, stratum = (each[rows] for each in parts)
        return type(self)(start, stop, event, stratum, self.labels)

    def within(self, cells: Index) -> Self:
        """With rows of different cells never at risk together."""
        return replace(self, stratum=self.stratum * (cells.max(initial=0) + 1) + cells, labels=None)

    @cached_property
    def timeline(self) -> Timeline:
        times = np.unique(self.stop[self.event])
        starts, stops = (
            self.stratum * (len(times) + 1) + np.searchsorted(times, each, "right")
            for each in (self.start, self.stop)
        )
        keys = np.unique(stops[self.event])
        first, last = (np.searchsorted(keys, each, "right") for each in (starts, stops))
        strata, ranks = np.divmod(keys, len(times) + 1)
        failed = np.flatnonzero(self.event)
        failed = failed[np.argsort(last[failed], kind="stable")]
        return Timeline(times[ranks - 1], strata, first, last - self.event, failed)

    def concordance(self, eta: Matrix, weights: Vector) -> Vector:
        """Harrell's C for each column of η; NaN where no row outlived another's event.

        Of such pairs, it is the share in which the event has the higher η. A tie counts half.
        """
        line = self.timeline
        before = np.cumulative_sum(line.counts, include_initial=True)
        low, high, theirs = before[line.first], before[line.last], weights[line.failed]
        outlived = np.cumulative_sum(theirs, include_initial=True)
        pairs, wrong = weights @ (outlived[high] - outlived[low]), []
        if not pairs > 0:
            return np.full(eta.shape[1], np.nan)
        for run in spans(eta.shape[1], len(eta), 2**17):
            # In single precision, so that rounding does not break ties.
            scores = (eta[:, run] - np.median(eta[:, run], axis=0)).T.astype(np.float32)
            values, ranks = np.unique(scores[:, line.failed].ravel(), return_inverse=True)
            limits = np.array([np.searchsorted(values, scores, side) for side in ("left", "right")])
            shifts = len(theirs) * np.arange(len(scores))[:, None]
            under = _weight_under(
                ranks, np.tile(theirs, len(scores)), low + shifts, high + shifts, limits
            )
            wrong.append(under.mean(axis=0) @ weights)
        return 1 - ratio(np.concatenate(wrong), pairs)

    def pairs(self, eta: Vector, weights: Vector) -> tuple[Vector, Vector]:
        """For each row: the weight of the others that η ranks rightly against it, and of all those
        that it can be ranked against. A tie counts half.
        """
        line = self.timeline
        ranks = np.unique((eta - np.median(eta)).astype(np.float32), return_inverse=True)[1]

        def under(items: Index, low: Index, high: Index, own: Index) -> tuple[Vector, Vector]:
            """Of the items from `low` up to `high`: the weight under each rank, and in all."""
            limits = np.minimum([own, own + 1], ranks[items].max(initial=-1) + 1)
            sums = np.cumulative_sum(weights[items], include_initial=True)
            found = _weight_under(ranks[items], weights[items], low, high, limits)
            return found.mean(axis=0), sums[high] - sums[low]

        if not len(line.failed):
            return 0 * weights, 0 * weights
        before = np.cumulative_sum(line.counts, include_initial=True)
        wrong, total = under(line.failed, before[line.first], before[line.last], ranks)
        right = total - wrong
        # A row outlives an event if its `last` lies past that time, and its `first` does not.
        for ends, sign in (line.last, 1), (line.first, -1):
            order = np.argsort(ends)
            low = np.searchsorted(ends[order], line.last[line.failed], "right")
            lower, every = under(order, low, 0 * low + len(order), ranks[line.failed])
            right[line.failed] += sign * lower
            total[line.failed] += sign * every
        return right, total

    def counts_at(self, weights: Vector, times: Vector) -> tuple[Vector, Vector]:
        """The weight that fails, and that at risk, at times that include every stop."""
        first, last = np.searchsorted(times, self.start, "right"), np.searchsorted(times, self.stop)
        entering, leaving = (np.bincount(x, weights, len(times) + 1) for x in (first, last + 1))
        failed = np.bincount(last, weights * self.event, len(times))
        return failed, (entering - leaving).cumsum()[:-1]

    def surviving(self, weights: Vector, times: Vector) -> Vector:
        """Kaplan and Meier's curve, at such times. NaN past the last."""
        surviving = np.cumprod(1 - ratio(*self.counts_at(weights, times)).clip(0, 1))
        return np.where(times <= self.stop.max(), surviving, np.nan)


def _weight_under(ranks: Index, weights: Vector, low: Index, high: Index, limits: Index) -> Matrix:
    """Of the items from `low` up to `high` whose rank is under the limit, by a wavelet matrix."""
    total = np.zeros(limits.shape)
    for bit in range(int(ranks.max() + 1).bit_length())[::-1]:
        clear, is_set = (ranks >> bit) & 1 == 0, (limits >> bit) & 1 == 1
        counts, sums = (
            np.cumulative_sum(each, include_initial=True) for each in (clear, weights * clear)
        )
        total += is_set * (sums[high] - sums[low])
        low, high = (
            np.where(is_set, counts[-1] + end - counts[end], counts[end]) for end in (low, high)
        )
        order = np.argsort(~clear, kind="stable")
        ranks, weights = ranks[order], weights[order]
    return total
