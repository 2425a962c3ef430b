"""The penalties that a solver passes on its way to those that were asked for."""

from collections.abc import Iterator

import numpy as np

from shrinkage.arrays import Index, Mask, Vector

RUN = 16  # lanes that share a working set
REACH = 0.4  # of the last λ solved: how far a cold run of a selecting penalty may go
RUNG = 0.91  # of the λ above
LOWEST = 1e-6  # of λ_max


def runs(lams: Vector, most: int, top: float) -> Iterator[tuple[Vector, slice | None]]:
    """Penalties to solve together, and their places. Those with none only lead down from `top`."""
    first, reached = 0, top
    while first < len(lams):
        count = most
        if reached > 1e-4 * top:
            count = min(most, int(np.count_nonzero(lams[first:] >= REACH * reached)))
        if count and len(lams) - first - count <= most // 4 and lams[-1] >= REACH * reached:
            count = len(lams) - first  # a few lanes alone cost nearly as much as many
        run = slice(first, first + count) if count else None
        own = np.array([REACH * reached]) if run is None else lams[run]
        yield own, run
        first, reached = first + count, min(reached, own[-1])


def ladder(top: float, lams: Vector) -> tuple[Vector, Mask, Index]:
    """A concave penalty's steps, which of them are rungs, and the place of each λ among them.

    Each fit sets out from the last rung above it. The rungs depend only on the training rows, so a
    λ gets the same stationary point whatever other λ are asked for. The last step is a rung.
    """
    rungs = top * RUNG ** np.arange(1, np.log(LOWEST) / np.log(RUNG))
    lowest, rungs = rungs[-1], rungs[: 1 + np.count_nonzero(rungs > lams.min())]
    steps = np.union1d(rungs, lams)[::-1]
    return steps, np.isin(steps, rungs) | (steps < lowest), np.searchsorted(-steps, -lams)
