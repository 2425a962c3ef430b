"""Many training sets' paths, solved side by side: inexactly at first, and closely where asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from shrinkage.arrays import BLOCK_NUMBERS, Array, Index, Mask, Matrix, Vector, is_sparse, spans
from shrinkage.design.passes import side_by_side
from shrinkage.design.routes.base import residuals
from shrinkage.design.routes.wide import WideDesign
from shrinkage.losses.squared import Squared
from shrinkage.runtime.devices import HOST
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import parallel_map
from shrinkage.solvers.choose import in_lanes, in_lanes_by_response
from shrinkage.solvers.fits import Fits, unless_optimal
from shrinkage.solvers.paths.driver import Path
from shrinkage.solvers.paths.finish import refined
from shrinkage.solvers.paths.fit import Fit
from shrinkage.solvers.paths.posing import task_of
from shrinkage.solvers.paths.solve import fits_of
from shrinkage.solvers.solution import absence
from shrinkage.table.encoding.batch import Batch
from shrinkage.tuning.measuring import Judge, Totals, nothing_to_rank
from shrinkage.tuning.refinement import CLOSE
from shrinkage.tuning.trial import Estimate, Trial, over_folds

MOST_SETS = 16  # that share a sweep and a working set
FEW = 10  # points: the steps between them are long, so all are refined
STEPPED = ("error", "auc", "concordance")  # metrics that jump, however little a fit moves


def suits(trial: Trial) -> bool:
    """Whether its folds are to be lanes."""
    penalty_on = trial.method.penalty_along()
    return penalty_on is not None and in_lanes(trial.whole, penalty_on(trial.whole), trial.grid)


def of_each_response(trial: Trial) -> list[Trial]:
    """Where its folds are to be lanes of one response at a time. Otherwise there are none."""
    design, penalty_on = trial.design, trial.method.penalty_along()
    if not (penalty_on and isinstance(design, WideDesign) and design.batch.device is HOST):
        return []
    count = design.responses * in_lanes_by_response(trial.whole, penalty_on(trial.whole))
    return [replace(trial, design=design.of_response(k), remembers=False) for k in range(count)]


class FoldPaths:
    """Each training set is judged on its own `tests`. Points are known by their λ.

    The total of a set that holds all the rows is its deviance.
    """

    def __init__(
        self, trial: Trial, trains: Sequence[Mask], tests: Sequence[Sequence[Mask]]
    ) -> None:
        design, penalty_on = trial.design, trial.method.penalty_along()
        assert penalty_on is not None
        made = partial(design.remembered, scaling=trial.scaling, keep=trial.remembers)
        problems = parallel_map(made, trains, 100 * design.margins.width * (not design.rereads))
        self.trial, self.trains, self.tests, self.task = (
            trial,
            trains,
            tests,
            task_of(problems, penalty_on),
        )
        self.cautions = {
            each.topic: each for own in problems if own.share < 1 for each in absence(own)
        }
        self._tests = np.array([test for own in tests for test in own])
        self._owners = np.arange(len(tests)).repeat([len(own) for own in tests])  # of each test
        swept = self.task.design
        self._judge = Judge(trial.metric, swept, self.task.coordinates, True) if swept else None
        self._points: dict[float, int] = {}  # each one's place in what follows
        self._fits: list[Fit] = []  # with a lane for each set
        self._slacks = np.empty((0, len(tests)))  # the distance that may be left in each set
        self._judged = np.empty((0, len(tests)), bool)  # whether its totals are up to date
        # As in `Totals`, for each test. NaN where the metric cannot judge.
        self._totals = np.empty((len(self._tests), 2, 0, design.responses))
        self._paths: list[Path] = []

    def cover(self, grid: Vector) -> None:
        if not len(lams := np.array([lam for lam in grid.tolist() if lam not in self._points])):
            return
        count, task, trial = len(self.tests), self.task, self.trial
        if not self._paths or lams[0] > min(self._points):
            most = count if task.oracle.rereads else MOST_SETS
            self._paths = [Path(task, np.arange(count)[run]) for run in spans(count, 1, most)]
        goes_on = len(self._paths) == 1 and lams[-1] < min(self._points, default=np.inf)
        later = trial.grid[(trial.grid < lams[-1]) & goes_on]
        # While the path has few terms a thread is idle, and can lay out the rows to be judged.
        jobs: list[Callable[[], Any]] = [lambda: [path.along(lams, later) for path in self._paths]]
        if self._judge and not self._fits:
            jobs.append(self._judge.prepare)
        found = parallel_map(call, jobs, 4 * task.design.entries if task.design else 0)[0]
        lams = np.append(lams, later)[: len(found[0])]
        for lam, *fits in zip(lams.tolist(), *found, strict=True):
            self._points[lam] = len(self._fits)
            self._fits.append(fits[0] if len(fits) == 1 else Fit.joined(fits, task.always))
        self._slacks = np.vstack([self._slacks, np.full((len(lams), count), np.inf)])
        self._judged = np.vstack([self._judged, np.zeros((len(lams), count), bool)])
        unknown = np.empty((len(self._tests), 2, len(lams), trial.design.responses))
        self._totals = np.concatenate([self._totals, unknown], axis=2)
        if (
            task.is_stepped
            or (task.is_slight and task.quadratic)
            or (len(grid) <= FEW and not task.is_dear)
        ):
            self.refine(lams, np.ones((len(lams), count), bool), 0.0)
        elif trial.metric in STEPPED or len(grid) <= FEW:
            self.refine(lams, np.ones((len(lams), count), bool))

    def refine(self, lams: Vector, wanted: Mask, slack: float = CLOSE) -> None:
        """`wanted` is (λ, sets)."""
        points = self._at(lams)
        sound = np.isfinite([self._fits[point].kkt_residual for point in points])
        wanted = wanted & sound & (self._slacks[points] > slack)
        places, sets = np.nonzero(wanted)
        if not len(sets):
            return
        some = {place: np.flatnonzero(wanted[place]) for place in np.unique(places).tolist()}
        starts = [self._fits[points[place]][own] for place, own in some.items()]
        fit = refined(self.task, sets, lams[places], Fit.joined(starts, self.task.always), slack)
        for place, own in some.items():
            point = points[place]
            self._fits[point] = self._fits[point].replaced(own, fit[places == place])
        self._slacks[points[places], sets], self._judged[points[places], sets] = slack, False

    def slacks(self, lams: Vector) -> Matrix:
        """(λ, sets)."""
        return self._slacks[self._at(lams)]

    def fits(self, own: int, lams: Vector) -> Fits:
        lanes = [self._fits[point][own : own + 1] for point in self._at(lams)]
        return fits_of(self.task, own, lams, Fit.joined(lanes, self.task.always))

    def totals(self, lams: Vector) -> list[Totals | None]:
        """For each test of each set in turn."""
        points = self._at(lams)
        waiting, inexact = ~self._judged[points].all(axis=1), np.isinf(self._slacks[points]).all(1)
        for is_inexact in True, False:
            if len(new := np.flatnonzero(waiting & (inexact == is_inexact))):
                # The first points have few terms, and need not be widened to the last one's.
                size = self._fits[points[new[-1]]].B.size * self.task.oracle.screens
                for run in spans(len(new), size):
                    self._add_up(lams[new[run]], is_inexact)
        found = self._totals.take(points, 2)
        return [None if np.isnan(each[0, 0, 0]) else Totals(*each) for each in found]

    def errors(self, lam: float, rows: Batch, sets: Index) -> Matrix:
        """y less its mean, under the fit of the set that is given for each row."""
        task, fit = self.task, self._fits[self._points[lam]]
        if task.design is None:
            loss, found = self.trial.design.source.target.loss, np.empty(rows.responses.shape)
            for own in np.unique(sets).tolist():
                path, units = self.fits(own, np.array([lam])).coefficients, task.problems[own].units
                some, first = rows[sets == own], np.zeros(1, int)
                found[sets == own] = residuals(some, loss, units, None, path, first)
            return found
        fit = Fit.joined([fit], task.always)
        loss = task.design.loss if task.design.loss.additive else Squared()
        coordinates = task.coordinates.among(fit.chosen[1:] - 1)
        B = fit.B.reshape(len(fit.chosen), -1, len(self.tests))

        def of(some: Index) -> Matrix:
            own = coordinates.rows(loss, rows[some])
            held, places = np.unique(sets[some], return_inverse=True)
            eta = np.take_along_axis(own.eta(B[:, :, held]), places[:, None, None], 2)
            return np.asarray(own.y - loss.mean(eta))[:, :, 0]

        # In order of their sets, so that a run of rows is multiplied by few of them.
        order, found = sets.argsort(kind="stable"), np.empty(rows.responses.shape)
        width = MOST_SETS * B.shape[1] + len(B) * (not is_sparse(rows.X))
        most = min(BLOCK_NUMBERS // width, MOST_SETS * len(rows) // len(self.tests))
        for run in spans(len(rows), 1, most):
            found[order[run]] = of(order[run])
        return found

    def _at(self, lams: Vector) -> Index:
        return np.array([self._points[lam] for lam in lams.tolist()], int)

    def _add_up(self, lams: Vector, is_inexact: bool) -> None:
        trial, task, points, count = self.trial, self.task, self._at(lams), len(self.tests)
        fit = Fit.joined([self._fits[point] for point in points], task.always)
        B = fit.B.reshape(len(fit.chosen), -1, len(points), count)
        failed = ~np.isfinite(fit.kkt_residual + fit.B.sum(axis=0)).reshape(len(points), count)
        missed = np.where(failed, 0, fit.kkt_residual.reshape(failed.shape))[:, task.shares < 1]
        self.cautions |= {each.topic: each for each in unless_optimal(missed.max(initial=0))}

        kind = self._judge.inexact_kind if self._judge and is_inexact else np.float64

        def totals_of(own: int, test: Mask) -> Totals | None:
            problem = task.problems[own]
            if self._judge is None:
                fits = fits_of(task, own, lams, fit[own::count])
                if problem.share < 1:
                    return trial.held_out(problem, fits, test)
                return Totals(*[trial.design.deviance(problem, fits.coefficients, test)] * 2)
            if problem.share < 1:
                return self._judge.totals(fit.chosen, B[..., own], self.trains[own], test, kind)
            return Totals(*[self._judge.deviance(fit.chosen, B[..., own], kind)] * 2)

        def keep(places: list[int], found: Array) -> None:
            found = np.fmin(found, np.inf)  # which takes the place of NaN
            found.swapaxes(1, 2)[failed.T[self._owners[places]]] = np.inf
            self._totals[np.c_[places], :, points] = found.swapaxes(1, 2)

        def judge(places: list[int]) -> None:
            owners, tests = self._owners[places], self._tests[places]
            if self._judge and len(places) > 1:
                own = np.moveaxis(B, 3, 0)[owners]
                keep(places, self._judge.together(fit.chosen, own, tests, kind))
            elif totals := totals_of(owners[0], tests[0]):
                keep(places, np.array([totals]))
            else:
                self._totals[places[0]][:, points] = np.nan

        waiting = self._rounds(np.flatnonzero(~self._judged[points][:, self._owners].all(axis=0)))
        if trial.rereads:
            side_by_side(trial.design.source, judge, waiting)
        else:
            parallel_map(
                judge,
                waiting,
                trial.design.margins.rows
                * B[0, ..., 0].size
                * (2 if trial.design.source.target.loss.additive else 20),
            )
        self._judged[points] = True

    def _rounds(self, places: Index) -> list[list[int]]:
        """The tests that are to be judged in one call. They share no cell, and cover most."""
        if not (self._judge and self._judge.takes_cells_together):
            return [[place] for place in places.tolist()]
        rounds: list[tuple[set[int], list[int]]] = []
        for place in places.tolist():
            cells = set(self._tests[place].nonzero()[0].tolist())
            if not (own := next((each for each in rounds if each[0].isdisjoint(cells)), None)):
                rounds.append(own := (set(), []))
            own[0].update(cells)
            own[1].append(place)
        many = self._tests.shape[1] / 2
        together = [own for cells, own in rounds if len(cells) > many]
        return together + [[place] for cells, own in rounds if len(cells) <= many for place in own]


@dataclass(frozen=True, eq=False, kw_only=True)
class LaneTrial(Trial):
    """One whose folds, and then all the rows, are the training sets of these paths."""

    paths: FoldPaths

    @classmethod
    def of(cls, trial: Trial) -> "LaneTrial":
        design = trial.design
        trains, tests = zip((design.everything,) * 2, *design.splits(), strict=True)
        paths = FoldPaths(trial, trains, [[test] for test in tests])
        return cls(
            trial.method,
            design,
            trial.scaling,
            trial.grid,
            trial.metric,
            trial.remembers,
            paths=paths,
        )

    def fit(self) -> None:
        self.paths.cover(self.grid)

    @once
    def fits(self) -> Fits:
        self.fit()
        return self.paths.fits(0, self.grid)

    @once
    def deviance(self) -> Matrix:
        self.fit()
        totals = self.paths.totals(self.grid)[0]
        assert totals is not None
        return totals.every

    def first(self, count: int) -> "LaneTrial":
        return self.on(self.grid[:count])

    def estimate(self) -> Estimate:
        self.fit()
        paths, folds = self.paths, range(1, len(self.paths.tests))
        weights = np.array([self.design.weights[paths.tests[own][0]].sum() for own in folds])
        found = over_folds(paths.totals(self.grid)[1:], weights)
        if found is None:
            raise nothing_to_rank(self.metric)
        risk = np.where(np.isinf(self.deviance), np.inf, found.risk)  # there is no fit to return
        return replace(
            found, risk=risk, errors_at=self._errors_at, cautions=tuple(paths.cautions.values())
        )

    def refine(self, points: Index, folds: Mask, slack: float) -> None:
        wanted = np.zeros((len(points), len(self.paths.tests)), bool)
        wanted[:, 1:] = folds
        self.paths.refine(self.grid[points], wanted, slack)

    def exact_at(self, point: int) -> "LaneTrial":
        """With the fit to all the rows made exact there."""
        self.paths.refine(self.grid[[point]], np.arange(len(self.paths.tests))[None] == 0, 0.0)
        return self.on(self.grid)

    def _errors_at(self, points: Index) -> Matrix:
        sample = self.design.sample
        errors = np.full((len(sample.cells), sample.batch.Y.shape[1]), np.nan)
        sets = np.zeros(len(sample.cells), int)
        for own, (test,) in list(enumerate(self.paths.tests))[1:]:
            sets[test[sample.cells]] = own
        if len(rows := np.flatnonzero(sets)):
            errors[rows] = self.paths.errors(self.grid[points[0]], sample.batch[rows], sets[rows])
        return errors
