"""A path for every training set at once, to the accuracy that a risk curve needs.

One sweep of the rows gives a quadratic model, centred a little way ahead on the path. It serves
each λ whose solution lies within a trust region. Where none does, guarded Newton steps take over.
"""

from itertools import compress

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, column_max, ratio
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.paths.continuation import STRIDE, concave_step, steps_to
from shrinkage.solvers.paths.finish import finished, refined
from shrinkage.solvers.paths.fit import Fit
from shrinkage.solvers.paths.oracles.rows import ByRows
from shrinkage.solvers.paths.quadratic.cycles import Steps
from shrinkage.solvers.paths.quadratic.model import Quadratic
from shrinkage.solvers.paths.task import Task

# A distance is the root mean square change in η, with the rows weighted by their curvature.
RADIUS = 0.06  # of the trust region, at the top of a path
NEARLY = 0.85  # of the radius
PEAK = 0.06  # what the largest change in one row's η counts for, as a distance
RARE = 0.15  # the same among several classes, in a step as long as the radius
AGED = 0.08  # the distance after which a dear Hessian is formed again; a cheap one is sooner
GUARDED, STREAMED = 2e-3, 1e-3  # the distance that Newton's steps may leave
SHARE = 4e-5  # of a step, times the root of a cycle's cost: what coordinate descent may leave
BEFORE_EXACT = 1e-4  # the most for a lone concave path, whose finish is slow from further off
LAG = 5e-3  # the distance that it may leave on spectra, before factors take over
NEAR_INTERPOLATION = 0.35  # active terms a row
USUAL_RUN, LONGEST_RUN = 10, 40  # points that one model serves; more only where the fit is still
LEAST_JOINING = 200  # terms
MANY_CHOSEN, SHORT_STRIDE = 3000, 0.86  # terms; then a working set serves only this share of λ
TURNED = 1.02  # of the least risk
STILL = 0.15  # of the radius
FADING = 0.93  # of a stride that was too long to try, after each model
FAR = 3  # radii: a fit that lies further from its model's centre is no guide


class Path:
    """Of some of a task's training sets. It can be taken further, to lower λ."""

    def __init__(self, task: Task, sets: Index) -> None:
        self.task, self._sets, self._tops = task, sets, task.tops[sets]
        self._older = self._newer = task.null[0 * sets]
        self._lams = np.tile(self._tops, (2, 1))  # of those two
        self._base = self._older, self._tops[:1]  # a fit further back, to extrapolate from
        self._beyond: tuple[Fit, Vector] | None = None  # the next, as a model saw it from too far
        self._count = 1  # of the points that the next model is to serve
        self._stride = 0.0  # from one point to the next, in radii
        self._travelled = np.inf  # since the Hessians were formed
        self._least_risk, self._has_turned = np.inf, False  # of a lasso under squared error

    def along(self, lams: Array, later: Vector | None = None) -> list[Fit]:
        """The fits at each λ, largest first. In memory, each set may have a column of its own.

        Then those at any of the `later` λ that the last model serves too.
        """
        task, count = self.task, len(lams)
        if task.oracle.rereads and not task.penalty.concave:
            return self._at_once(lams)
        if later is not None and not (task.quadratic or task.penalty.concave):
            lams = np.append(lams, later[:LONGEST_RUN])
        steps, wanted, leads = steps_to(task, self._sets, lams, self._lams[1])
        found, last = list[Fit](), np.flatnonzero(wanted)[count - 1]
        while (done := len(found)) <= last:
            checkpoint()
            with np.errstate(over="ignore", invalid="ignore"):
                found += self._run(steps[done : done + max(self._count, USUAL_RUN)], leads[done:])
            for place in np.flatnonzero(leads[done : len(found)])[-2:] + done:
                self._older, self._newer = self._newer, found[place]
                self._lams = np.array([self._lams[1], np.minimum(steps[place], self._tops)])
            # From a neighbour, a long extrapolation would magnify what the descent left.
            self._base = self._older, self._lams[0, :1]
            if (back := max(len(found) - 1 - max(self._count // 2, 1), done)) < len(found) - 1:
                self._base = found[back], np.minimum(steps[back, :1], self._tops[0])
        return list(compress(found, wanted))

    def _at_once(self, lams: Vector) -> list[Fit]:
        """Each pass over a stream serves every λ: the first set's, then the others' from there."""
        task, sets, every = self.task, self._sets, np.arange(len(lams))
        fit = refined(task, sets[0 * every], lams, self._newer[0 * every], STREAMED)
        points = every.repeat(len(sets) - 1)
        others = refined(task, np.tile(sets[1:], len(lams)), lams[points], fit[points], STREAMED)
        both = Fit.joined([fit, others], task.always) if len(points) else fit
        found = [both[np.append(k, len(lams) + np.flatnonzero(points == k))] for k in every]
        self._newer = found[-1]
        return found

    def _run(self, steps: Matrix, leads: Mask) -> list[Fit]:
        """The fits that one model gives. There is at least one."""
        task, newer = self.task, self._newer
        if newer.is_stopped:
            return [newer] * len(steps)
        if task.is_stepped:
            return [concave_step(task, self._sets, steps[0], newer)]
        if task.oracle.screens:
            stride = SHORT_STRIDE if len(newer.chosen) > MANY_CHOSEN else STRIDE
            steps = steps[: max((steps >= stride * steps[0]).all(axis=1).sum(), 1)]
        if self._nears_interpolation:
            steps = steps[:1]
        count = 1 if task.penalty.concave else min(self._count, len(steps))
        centre = ((steps[(count - 1) // 2] ** 0.5 + steps[count // 2] ** 0.5) / 2) ** 2
        radius = self._radius(steps[0, 0])
        if not task.quadratic:  # one more may lie within it after all
            steps = steps[: max(count, 1 + (self._stride < 2 / NEARLY))]
        for turn in range(2):  # a fit just outside the region is the centre of another
            chosen, model = self._model(self._expected(centre), centre, steps[-1])
            if model is None:
                break
            found, distances, emptied = self._solved(chosen, model, steps, leads, radius)
            if not turn:
                self._plan(count, distances / radius)
            self._travelled += 2 * distances[0]
            served, self._beyond = int(np.append(distances <= radius, False).argmin()), None
            if served < len(found) and distances[served] < FAR * radius:
                self._beyond = Fit(chosen, found[served], 0 * self._tops), steps[served, :1]
            if served:
                self._watch_risk(found[served - 1])
                return self._tidied(chosen, model, found[:served], steps[:served], emptied[:served])
            if self._beyond is None:
                break
            newer, centre, steps = self._beyond[0], steps[0], steps[:2]
        self._beyond = None
        return [self._guarded(newer, steps[0])]

    def _plan(self, count: int, reached: Vector) -> None:
        """From how much of the radius each point took, where the model was meant for so many."""
        middle, last = (count - 1) / 2, len(reached) - 1
        stride = reached[0] / max(middle, 0.5)
        if last > middle:
            stride = max(stride, reached[last] / (last - middle))
        elif len(reached) == 1:  # which tells little
            stride = max(stride, min(FADING * self._stride, FAR))
        self._stride, across = stride, 2 / (stride + 1e-9) if stride < np.inf else 0
        wanted = max(min(1 + NEARLY * across, USUAL_RUN), min(STILL * across, LONGEST_RUN))
        self._count = int(min(wanted, 2 * self._count + 1))

    def _expected(self, lams: Vector) -> Fit:
        """Straight on from the last fit."""
        last = self._newer, self._lams[1, :1]
        (base, before), (head, end) = (last, self._beyond) if self._beyond else (self._base, last)
        chosen = self.task.oracle.chosen
        chosen = chosen if chosen is head.chosen else self.task.working_set(head.chosen)
        B, pace = head.on(chosen), self._paces(before, end, lams[:1])
        return Fit(chosen, B + pace * (B - base.on(chosen)), 0 * lams)

    def _model(self, guess: Fit, centre: Vector, lowest: Vector) -> tuple[Index, Quadratic | None]:
        """About a guess at one λ's fit, with the terms that may enter by another."""
        task, oracle, sets, newer = self.task, self.task.oracle, self._sets, self._newer
        chosen, B, lanes = guess.chosen, guess.B, np.arange(len(sets))
        if oracle.chosen is not chosen:
            oracle.select(chosen)
        if oracle.sets is not sets or not self._travelled < AGED / (8 if oracle.cheap else 1):
            oracle.begin(sets)  # which drops its Hessians
            self._travelled = 0.0
        # Far down a path, squared error's residuals may be too small beside y for float32.
        single = not task.quadratic or (centre[0] > 1e-3 * self._tops[0] and not self._by_pivots)
        if oracle.screens:  # by the strong rule, with a margin
            gradient = oracle.everywhere(B, lanes, single)
            least = 0.95 * lowest * np.minimum(ratio(lowest, centre), 1)
            if task.is_lasso_of_squares and not task.is_spanned:  # no more terms enter than rows
                count = int(np.count_nonzero(newer.B, axis=0).max())
                count += max(task.problems[0].margins.rows // 2, LEAST_JOINING)
                least = np.maximum(least, task.entry_lams(gradient, sets, count))
            joining = task.candidates(gradient, sets, least, newer.support)
            oracle.select(chosen := task.working_set(guess.support, joining))
            B, gradient = guess.on(chosen), gradient.take(task.flat(chosen), 0)
        else:
            gradient = oracle.gradient(B, lanes, single, lanes < 0)
        if not np.isfinite(gradient).all():
            return chosen, None
        weights = task.unit_weights(chosen, sets)
        return chosen, Quadratic(oracle.curvature(lanes >= 0), weights, B, gradient)

    def _solved(
        self, chosen: Index, model: Quadratic, steps: Matrix, leads: Mask, radius: float
    ) -> tuple[Array, Vector, Mask]:
        """As many of the steps as the model may serve, and how far each lies from its centre.

        Also the lanes of each in which no term may enter.
        """
        lams, ridge_lams, emptied = self.task.multipliers(steps, self._sets)
        reached = np.append(self._lams[:, 0], np.minimum(steps[:, 0], self._tops[0]))
        paces = self._paces(reached[:-2], reached[1:-1], reached[2:])[:, None]
        lams, leads = np.where(emptied, 1e100, lams), leads[: len(steps), None]
        last = self._older.on(chosen), self._newer.on(chosen)
        if self._beyond and not self.task.penalty.concave:  # the descent is to start there
            last, paces[0] = (2 * last[1] - self._beyond[0].on(chosen), last[1]), 1
        run = Steps(lams, ridge_lams, paces, leads, radius)
        if not self._by_pivots:
            share = self._share(model, reached[1], reached[-1], len(steps))
            found, distances = model.along(*last, run, share)
            if self.task.is_spanned:  # a descent's steps are short, however far it has yet to go
                most = min(LAG, distances.max() / 4 + 1e-6)
                self.task.oracle.crawls = not model.lag(found, run) <= most
        if self._by_pivots:
            found, distances = model.exactly_along(last[1], run)
        if radius < np.inf:
            # A rare class's few rows hold much of the risk, so they may move less in a long step.
            counts = np.maximum(PEAK, RARE * self.task.weights.classes * distances / radius)
            peaks = self._peaks(chosen, found - model.centre, NEARLY * radius / counts)
            distances = np.maximum(distances, counts * peaks)
        return found, distances.max(axis=1), emptied

    def _tidied(
        self, chosen: Index, model: Quadratic, found: Array, steps: Matrix, emptied: Mask
    ) -> list[Fit]:
        task, each = self.task, list(found)
        ties = task.ties(chosen).of_many_levels().unsettled(found, model.weights)
        if count := len(steps) if ties.levels else np.count_nonzero(emptied.any(axis=1)):
            weights = task.weights_at(chosen, np.tile(self._sets, count), steps[:count].ravel())
            settled = ties.settled(weights.feasible(np.hstack(each[:count])), weights)
            each[:count] = np.hsplit(settled, count)
        return [Fit(chosen, B, np.zeros(len(self._sets))) for B in each]

    def _guarded(self, start: Fit, lams: Vector) -> Fit:
        self._travelled = np.inf
        return finished(self.task, self._sets, lams, start, GUARDED)

    def _radius(self, lam: float) -> float:
        task = self.task
        if task.quadratic or task.design is None:
            return np.inf
        # Near the top of a path the risk is steep, so an error in η counts for more.
        depth = (self._tops[0] / lam) ** 0.3 if lam else np.inf
        if not task.penalty.selects:
            depth = 1 if task.is_slight else 2 if task.is_wide else 1.4
        most = 1.5 if task.design.loss.coupled else 2  # a step parts two classes by √2 of itself
        radius = RADIUS * min(max(depth, 1), most) / (1.5 if task.is_slight else 1)
        return float(radius / 3 if task.design.loss.robust else radius)  # whose curvature jumps

    def _share(self, model: Quadratic, last: float, lowest: float, count: int) -> float:
        """Of a step along the path: what coordinate descent may leave. Cheap cycles leave less."""
        penalty, share = self.task.penalty, SHARE * model.cycle_cost**0.5
        # Near separation a descent lags. On one small Hessian, its kernel's factors soon mend that.
        is_quick = self.task.oracle.cheap and model.weights.outputs == 1
        share /= 20 if is_quick else 3 if model.formed else 1
        share /= 300 if penalty.concave and self.task.is_slight else 1
        if 0 < lowest < last < np.inf and penalty.selects:  # long steps leave no more than usual
            share *= min(0.1 * count / np.log(last / lowest), 1)
        least = 1e-5 if penalty.concave else 1e-4 if is_quick else 0.002
        most = 0.1 if penalty.selects else 0.03
        if self.task.is_spanned:
            return least
        if penalty.concave and len(self.task.problems) == 1:
            most = BEFORE_EXACT
        is_wide = not penalty.selects and len(model.centre) > self.task.problems[0].margins.rows
        share = float(min(max(share, least), most))
        # As a fit nears one through every row, what descent leaves adds up along the path.
        if self._nears_interpolation:
            return share / 6
        return share / (3 if is_wide else 1.7 if self.task.suits_pivots(self._newer) else 1)

    @property
    def _by_pivots(self) -> bool:
        """Whether they take the descent's place. It will do where the risk is past its least."""
        task = self.task
        if task.is_spanned and task.oracle.crawls:
            return True
        return not self._has_turned and task.suits_pivots(self._newer)

    def _watch_risk(self, B: Matrix) -> None:
        task = self.task
        if task.is_lasso_of_squares and len(self._sets) > 1 and isinstance(task.oracle, ByRows):
            risk = task.oracle.held_out_squares(B)
            self._least_risk = min(self._least_risk, risk)
            self._has_turned = risk > TURNED * self._least_risk

    @property
    def _nears_interpolation(self) -> bool:
        """Whether the fit nears one through every row. Each λ then needs a model of its own."""
        task, active = self.task, np.count_nonzero(self._newer.B[:, 0])
        is_prone = task.may_lag and task.penalty.selects and not task.quadratic
        return bool(is_prone and active > NEAR_INTERPOLATION * task.problems[0].margins.rows)

    def _peaks(self, chosen: Index, steps: Array, most: Matrix) -> Matrix:
        """How far each point moves any row. A few may move far, and hardly count in the mean.

        The rows are looked at only where one term alone would move them by more than `most`.
        """
        task, (points, _, lanes) = self.task, steps.shape
        steps = steps.reshape(points, len(chosen), -1, lanes)
        sizes = np.abs(steps.transpose(1, 2, 0, 3), order="C").reshape(len(chosen), -1)
        sizes *= task.peaks[chosen, None]
        peaks = column_max(sizes.reshape(-1, points * lanes)).reshape(points, lanes)
        if (doubtful := peaks > most).any():
            own = steps.transpose(1, 2, 0, 3)[:, :, doubtful]
            peaks[doubtful] = np.minimum(peaks[doubtful], task.oracle.largest_changes(own))
        return np.asarray(peaks)

    def _paces(self, before: Array, last: Array, lams: Array) -> Array:
        """The lasso's path is straight in λ, and one that nears separation in log λ."""
        paces = ratio(last**0.5 - lams**0.5, before**0.5 - last**0.5)
        return np.asarray(np.minimum(np.fmax(paces, 0), 0 if self.task.penalty.concave else 10))
