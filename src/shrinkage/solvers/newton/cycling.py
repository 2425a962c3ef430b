"""Newton steps on formed Hessians, by coordinate descent: a lane's own block stays in cache."""

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.design.sweeps.curvature import Formed
from shrinkage.runtime.jit import kernel
from shrinkage.runtime.threads import parallel_map
from shrinkage.solvers.newton.tolls import Tolls

LANES_A_TASK = 8


def cycled(
    formed: Formed,
    tolls: Tolls,
    B: Matrix,
    slope: Matrix,
    near: Mask,
    lanes: Index,
    goal: Vector,
    reduction: Vector,
) -> Index:
    """Move B's `near` coordinates. Returns the lanes that did not settle for a factor's cost.

    `goal` is the gain of a cycle at which a lane stops. If negative, its first cycle sets it.
    """
    by_lane = np.stack([each.T[lanes] for each in (B, slope, tolls.limits, tolls.ridges)], axis=1)
    positive, short = tolls.positive[:, 0], np.zeros(len(lanes), bool)

    def run(places: Index) -> None:
        for place, lane in zip(places, lanes[places], strict=True):
            chosen, (left, right, mix) = np.flatnonzero(near[:, lane]), formed.around(lane)
            own = np.ascontiguousarray(by_lane[place][:, chosen])
            room = np.empty((len(chosen) + 3, len(chosen)), left.dtype)
            limits = (0.3 * reduction[lane]) ** 2, goal[lane], 60 + len(chosen) // 2
            found = _cycle(left, right, mix, chosen, positive[chosen], own, room, *limits)
            B[chosen, lane], (short[place], goal[lane]) = own[0], found

    tasks = np.array_split(np.arange(len(lanes))[::-1], -(-len(lanes) // LANES_A_TASK))
    parallel_map(run, tasks, 10.0 * (near[:, lanes].sum(axis=0) ** 2).sum())
    return lanes[short]


@kernel
def _cycle(
    left: Array,
    right: Array,
    mix: float,
    chosen: Index,
    positive: Mask,
    own: Matrix,
    room: Array,
    share: float,
    goal: float,
    most: int,
) -> tuple[bool, float]:
    """`own` holds b, the slope there, the limits and the ridges."""
    size = len(chosen)
    b, slope, limits, ridges = own[0], own[1], own[2], own[3]
    curved, diagonal, made = room[size], room[size + 1], room[size + 2]
    for j in range(size):
        curved[j], made[j], place = 0, 0, chosen[j]
        diagonal[j] = left[place, place] + mix * (right[place, place] - left[place, place])
    for _ in range(most):
        gain = 0.0
        for j in range(size):
            pull, total = slope[j] - curved[j] - ridges[j] * b[j], diagonal[j] + ridges[j]
            if not total > 0:
                continue
            if total * b[j] + pull > limits[j]:
                change = (pull - limits[j]) / total
            elif total * b[j] + pull < -limits[j] and not positive[j]:
                change = (pull + limits[j]) / total
            else:
                change = -b[j]
            if change == 0:
                continue
            row = room[j]
            if not made[j]:
                one, other, made[j] = left[chosen[j]], right[chosen[j]], 1
                for k in range(size):
                    place = np.uint64(chosen[k])
                    row[k] = one[place] + mix * (other[place] - one[place])
            b[j] += change
            gain += total * change * change
            amount = room.dtype.type(change)
            for k in range(size):
                curved[k] += amount * row[k]
        goal = goal if goal >= 0 else share * gain
        if gain <= goal:
            return False, goal
    return True, goal
