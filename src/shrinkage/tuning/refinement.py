"""Which points of an inexact risk curve to refine, until the choice is that of exact folds."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from shrinkage.arrays import Index, Vector, ratio
from shrinkage.tuning.choose import TIED, lowest

PROMISED = 2e-3  # of a risk that was not refined: the most that it is off
# Slacks: the distance in η that is left in a refined fit.
LOOSE, NEAR, CLOSE, CLOSER, CLOSEST = 1e-3, 2e-4, 3e-6, 1e-7, 1e-9
OF_SLACK = 0.03  # the share of the risk that a distance of 1 is taken to change
CAUTION = 2  # times the most that a refined risk nearby moved
# Of the promise, as far as a refined point moved: its stretch's ends are refined, or all of it.
WATCHED, SUSPECT = 0.5, 0.7
UNSETTLED = 2e-4  # of the risk: a refined point that moved so far may be as far off still
LEAST = 2e-5  # of the risk: what a point is taken to be off by, before any has been refined
WINDOW = 11  # points: about those that one quadratic model serves


class Refinement:
    """A point may be off by as much as the curve jumps nearby, or as refined points moved."""

    def __init__(
        self,
        rule: str,
        paths: Index,
        first_slack: float,
        probes: bool,
        eager: bool,
        is_dear: bool,
        size: float | None,
    ) -> None:
        """If it `probes`, the last point of each path is refined too, to see how far off it was.

        If `eager`, as a stream should be, it refines many points at once rather than a few in turn.
        Errors are in proportion to the least risk, unless another `size` is given.
        """
        self._probes, self._eager, self._is_dear, self._size = probes, eager, is_dear, size
        self._rule, self._paths, self._first = rule, paths, first_slack
        self._inexact: Vector | None = None

    def doubtful(self, risk: Vector, stderr: Vector, slacks: Vector) -> tuple[Index, float]:
        """The points to refine next, and to what slack. `slacks` are what each has had so far."""
        self._inexact = risk if self._inexact is None else self._inexact
        if not np.isfinite(least := risk[best := lowest(risk[:, None])[0]]):
            return np.empty(0, int), 0.0
        is_inexact, each, size = np.isinf(slacks), np.arange(len(risk)), self._size or abs(least)
        left = np.minimum(slacks, 1) * OF_SLACK * size
        with np.errstate(invalid="ignore"):
            moved = np.nan_to_num(np.abs(risk - self._inexact), posinf=0)
        # A rare level hardly counts in a distance. Where risks moved far, they may have far to go.
        nearby = maximum_filter1d(moved, WINDOW) * (slacks >= NEAR)
        left += nearby * np.minimum(ratio(nearby, UNSETTLED * size), 1)
        off = np.where(is_inexact, self._errors(moved, is_inexact, size), left)
        # An error that grows smoothly shows in no jump, so the best point's rivals get more doubt.
        lows = [np.flatnonzero(own)[risk[own].argmin()] for own in self._curves()]
        rivals = np.isin(each, [best - 1, best + 1, *lows]) & is_inexact
        margin = off * np.where(rivals, 3, 1) + (
            TIED * abs(least) if is_inexact[best] else off[best]
        )
        doubtful = risk - margin <= least
        doubtful[best] = doubtful.sum() > 1 or is_inexact[best]
        if self._rule == "1se":
            limit = least + np.nan_to_num(stderr[best])
            own = (self._paths == self._paths[best]) & (each <= best) & (risk - 3 * off <= limit)
            surely = np.argmax(own & ((risk + 3 * off <= limit) | (each == best)))
            doubtful |= own & ((each < surely) | ((each == surely) & is_inexact))
        if len(waiting := np.flatnonzero(doubtful & is_inexact)):
            # The likeliest first, since what they show may rule the others out.
            waiting = waiting[np.argsort(risk[waiting], kind="stable")]
            most = max(3 if self._is_dear else 5, 2 * np.count_nonzero(~is_inexact & (slacks > 0)))
            waiting = np.sort(waiting[: None if self._eager else most])
            gaps = (risk[waiting[waiting != best]] - least) / size
            return waiting, _enough_for(gaps, self._first)
        if (loosest := slacks[doubtful].max(initial=0)) > CLOSEST:
            slack = _enough_for((risk[doubtful & (each != best)] - least) / size, loosest / 2)
            return np.flatnonzero(doubtful & (slacks > slack)), slack
        slack = LOOSE if self._is_dear else self._first
        return self._unpromising(risk, stderr, moved, is_inexact), slack

    def _unpromising(
        self, risk: Vector, stderr: Vector, moved: Vector, is_inexact: Vector
    ) -> Index:
        """The points that may be further off than is promised, by how far others moved."""
        found, is_open = np.zeros(len(risk), bool), is_inexact & np.isfinite(risk)
        with np.errstate(invalid="ignore", divide="ignore"):
            allowed = np.maximum(PROMISED * np.abs(risk), np.nan_to_num(stderr) / 20)
            shares = np.nan_to_num(moved / allowed, posinf=0)
        for own in map(np.flatnonzero, self._curves()):
            if self._probes and is_open[own[-1]]:
                found[own[-1]] = True
            elif len(known := own[~is_inexact[own]]):
                # A stretch at a time, since what it shows may clear the next.
                is_near = maximum_filter1d(~is_inexact[own], WINDOW)
                is_end = is_near & maximum_filter1d(~is_near, 3)
                share = np.interp(own, known, shares[known])
                found[own] = np.where(share > SUSPECT, is_near, is_end & (share > WATCHED))
        return np.flatnonzero(found & is_open)

    def _curves(self) -> list[Index]:
        return [self._paths == curve for curve in range(self._paths[-1] + 1)]

    def _errors(self, moved: Vector, is_inexact: Vector, size: float) -> Vector:
        assert self._inexact is not None
        errors = np.empty(len(moved))
        with np.errstate(invalid="ignore"):
            for own in self._curves():
                inexact, each = self._inexact[own], np.arange(own.sum())
                jumps = np.nan_to_num(np.abs(np.diff(inexact, 3)), posinf=0) / 2
                errors[own] = PROMISED * size  # too few points to tell by
                if len(jumps):
                    jumps = maximum_filter1d(np.pad(jumps, (1, 2), "edge"), WINDOW // 2)
                    errors[own] = np.minimum(jumps, 10 * PROMISED * size)
                if len(known := np.flatnonzero(~is_inexact[own])):
                    nearby = maximum_filter1d(moved[own], WINDOW)[known]
                    errors[own] += CAUTION * np.interp(each, known, nearby)
                else:
                    errors[own] += max(
                        CAUTION * moved.max(), LEAST * size * (10 if self._eager else 1)
                    )
        return errors


def _enough_for(gaps: Vector, most: float) -> float:
    """The loosest slack that would tell most of these risks from the least in one turn."""
    wanted = min(np.sort(gaps)[len(gaps) // 4] / (2 * OF_SLACK), most) if len(gaps) else most
    return next((slack for slack in (NEAR, CLOSE, CLOSER) if slack <= wanted), CLOSEST)
