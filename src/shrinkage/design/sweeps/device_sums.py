"""The additions that make up risk sets, on a device, whose array API cannot scatter.

Each stage gathers its sources and sums runs of them by doubling. Nothing is subtracted here either.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import AnyMatrix, Index, Matrix, Vector
from shrinkage.runtime.devices import Device

Additions = tuple[Index, Index, Matrix | float]  # from these nodes, to these, times this


@dataclass(frozen=True, eq=False)
class Stage:
    sources: AnyMatrix
    factors: AnyMatrix
    ranks: AnyMatrix  # of each addition within its run
    longest: int
    ends: AnyMatrix  # for each node, the addition that completes its sum, or one past the last

    @classmethod
    def of(cls, additions: tuple[Index, Index, Vector], nodes: int, device: Device) -> Self:
        """Either no target is a source, or they make chains, in order, with factors of 1."""
        sources, targets, factors = additions
        places = np.arange(len(targets))
        if np.isin(sources, targets).any():
            goes_on = sources[1:] == targets[:-1]
        else:
            order = np.argsort(targets, kind="stable")
            sources, targets, factors = sources[order], targets[order], factors[order]
            goes_on = targets[1:] == targets[:-1]
        ranks = places - np.maximum.accumulate(places * np.append(True, ~goes_on))
        ends, last = np.full(nodes, len(places)), np.append(targets[1:] != targets[:-1], True)
        ends[targets[last]] = places[last]
        put = device.put
        return cls(
            put(sources),
            put(factors.reshape(len(factors), -1)),
            put(ranks[:, None]),
            ranks.max(),
            put(ends),
        )

    def __call__(self, nodes: AnyMatrix) -> AnyMatrix:
        sums, reach = nodes.take(self.sources, 0) * self.factors, 1
        while reach <= self.longest:
            earlier = np.where(self.ranks[reach:] >= reach, sums[:-reach], 0.0)
            sums, reach = np.concatenate([sums[:reach], sums[reach:] + earlier]), 2 * reach
        return nodes + np.concatenate([sums, np.zeros_like(sums[:1])]).take(self.ends, 0)


def stages(
    additions: Sequence[Additions], nodes: int, device: Device
) -> tuple[list[Stage], list[Stage]]:
    """Those of the additions, and those of their transpose."""
    forward = [(a, b, np.ones((len(a), 1)) * by) for a, b, by in additions if len(a)]
    backward = [(b[::-1], a[::-1], by[::-1]) for a, b, by in forward[::-1]]
    return (
        [Stage.of(each, nodes, device) for each in forward],
        [Stage.of(each, nodes, device) for each in backward],
    )
