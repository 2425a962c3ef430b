"""A path on all the rows, which folds may read while it is still being fitted."""

import threading

import numpy as np

from shrinkage.arrays import Index
from shrinkage.runtime.relay import wait_for
from shrinkage.solvers.newton.lanes import Lanes


class Trail:
    def __init__(self, lanes: int, kept: Index) -> None:
        self._arrived = [threading.Event() for _ in range(lanes)]
        self._parts, self._ends, self._kept = list[Lanes](), [0], kept

    def add(self, part: Lanes) -> None:
        self._parts.append(part)
        self._ends.append(self._ends[-1] + len(part.miss))
        for event in self._arrived[self._ends[-2] : self._ends[-1]]:
            event.set()

    def at(self, lanes: Index) -> Lanes:
        wait_for(self._arrived[lanes.max()])
        first, last = np.searchsorted(self._ends[:], [lanes.min(), lanes.max()], "right") - 1
        parts = self._parts[first : last + 1]
        among = parts[0] if len(parts) == 1 else Lanes.joined(parts, self._kept)
        return among[lanes - self._ends[first]]
