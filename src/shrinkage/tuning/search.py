"""The search over one argument or two, on grids that grow until the best point is inside."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, spans
from shrinkage.design.workspace import Workspace
from shrinkage.errors import GridWarning, ShrinkageWarning
from shrinkage.losses.metrics import require_suited
from shrinkage.messages import Argument
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Method
from shrinkage.model.parts.path import Tuning
from shrinkage.runtime import memory, progress
from shrinkage.runtime.threads import in_pool, parallel_map
from shrinkage.settings import Settings
from shrinkage.solvers.paths.task import SLIGHT, Task
from shrinkage.tuning import fold_paths
from shrinkage.tuning.approximate import approximate_leave_one_out
from shrinkage.tuning.choose import choose, lowest
from shrinkage.tuning.criteria import by_formula
from shrinkage.tuning.cross_validate import cross_validate, require_folds
from shrinkage.tuning.early_stop import STRETCH, size_of_risk, until_saturated, until_turned
from shrinkage.tuning.fold_paths import LaneTrial
from shrinkage.tuning.leave_one_out import leave_one_out
from shrinkage.tuning.refinement import CLOSE, CLOSEST, NEAR, PROMISED, Refinement
from shrinkage.tuning.trial import Estimate, Trial, standard_error, unless_failed

PENALTIES = ("lam", "ridge_lam", "gamma")
LIMITS = ("bound", "df")  # a penalty, in its form as a constraint
LEVEL = 2e-5  # of the risk


@dataclass(eq=False)
class Curve:
    """The risk along one path."""

    method: Method  # with its second argument, if it has one, fixed
    second: float
    grid: Array
    estimate: Estimate
    trial: Trial | None  # dropped once another path is better, since it may hold n×n matrices

    @property
    def slacks(self) -> Vector:
        """What may be left in the folds' fits at each point: 0 if exact, or too poor to matter."""
        if isinstance(self.trial, LaneTrial):
            return np.asarray(self.trial.paths.slacks(self.grid)[:, 1:].max(axis=1))
        return np.zeros(len(self.grid))


@dataclass(eq=False)
class Search:
    method: Method
    settings: Settings
    criterion: str | None  # None where nothing is tuned or assessed
    curves: list[Curve]

    @classmethod
    def run(
        cls, method: Method, settings: Settings, workspace: Workspace, criterion: str | None
    ) -> "Search":
        require_suited(settings.own_metric, settings.loss)
        search = cls(method, settings, criterion, [])
        if len(method.checked_axes) < 2:
            search.curves.append(search._along_path(method, np.nan, workspace))
        else:
            search._over_second(workspace)
        if any(isinstance(each.trial, LaneTrial) for each in search.curves):
            in_pool(search._settle_choice)
        return search

    def _over_second(self, workspace: Workspace) -> None:
        method, second = self.method, self.method.checked_axes[1]
        start = pending = (
            method.second_grid(workspace, self.settings) if second.values is None else second.values
        )
        side_by_side = bool(method.penalty_along()) and workspace.source.loaded is not None
        design = method.stage(workspace, self.settings)[0]
        is_slight = design.margins.rows * design.margins.width <= SLIGHT  # threads would only queue
        side_by_side &= memory.fits(4 * design.room) and not is_slight
        with progress.stage(f"Trying values of {second.name}" if second.tuned else None) as advance:

            def along(value: float) -> Curve:
                fixed = method if np.isnan(value) else replace(method, **{second.name: value})  # type: ignore[type-var]
                curve = self._along_path(fixed, value, workspace)
                advance()
                return curve

            while len(pending):
                # Paths that hold little are found side by side.
                for run in spans(len(pending), 1, len(pending) if side_by_side else 1):
                    for curve in parallel_map(along, pending[run].tolist(), np.inf):
                        self._add(curve, second, workspace.shared)
                tried = np.array([curve.second for curve in self.curves])
                best = self.paths[lowest(self.judged(self.stacked("risk")))]
                pending = (
                    method.second_further(start, tried, best)
                    if second.values is None
                    else tried[:0]
                )

    @property
    def paths(self) -> Index:
        """The curve that each point of the whole grid lies on."""
        return np.arange(len(self.curves)).repeat([len(curve.grid) for curve in self.curves])

    def stacked(self, field: str) -> Array:
        return np.concatenate([getattr(curve.estimate, field) for curve in self.curves], axis=-2)

    def judged(self, risk: Array) -> Array:
        """The risk that decides: each response's own, or for all of them their mean."""
        if not self.method.responses_share_point():
            return risk
        return np.broadcast_to(risk.mean(axis=-1, keepdims=True), risk.shape)

    def choose(self, risk: Matrix, stderr: Matrix, by_split: Array | None) -> Index:
        if self.method.responses_share_point() and by_split is not None and risk.shape[1] > 1:
            stderr = standard_error(self.judged(by_split))
        return choose(self.judged(risk), stderr, self.settings.rule, self.paths)

    @property
    def chosen(self) -> Index:
        """Each response's point of the whole grid."""
        if self.criterion is None:
            return np.zeros(self.curves[0].estimate.risk.shape[1], int)
        by_split = self.curves[0].estimate.by_split if self.method.responses_share_point() else None
        return self.choose(self.stacked("risk"), self.stacked("stderr"), by_split)

    def tuning(self, one_dimensional: bool) -> Tuning | None:
        if self.criterion is None:
            return None
        axes, seconds = self.method.checked_axes, np.array([curve.second for curve in self.curves])
        columns = [np.concatenate([curve.grid for curve in self.curves]), seconds[self.paths]]
        tuned = [place for place, axis in enumerate(axes) if axis.tuned] or [0]
        grid = columns[tuned[0]] if len(tuned) == 1 else np.column_stack(columns)
        names = tuple(axes[place].name for place in tuned if axes)
        risk, stderr, chosen = self.stacked("risk"), self.stacked("stderr"), self.chosen
        if one_dimensional:
            return Tuning(
                self.criterion,
                self.settings.rule,
                names,
                grid,
                risk[:, 0],
                stderr[:, 0],
                int(chosen[0]),
            )
        return Tuning(self.criterion, self.settings.rule, names, grid, risk, stderr, chosen)

    def cautions(self) -> list[ShrinkageWarning]:
        if self.criterion is None:
            return []
        found = [caution for curve in self.curves for caution in curve.estimate.cautions][:1]
        best = lowest(self.judged(self.stacked("risk")))
        curves = self.paths[best]
        points = best - np.searchsorted(self.paths, curves)
        for axis, places in zip(self.method.checked_axes, (points, curves), strict=False):
            found += _edge_cautions(axis, self._binding(places) if axis.name in LIMITS else places)
        return found

    def _binding(self, points: Index) -> Index:
        """Not where a limit gives λ = 0: that is a true end, whatever the grid holds."""
        trial = self.curves[0].trial
        assert trial is not None
        assert trial.fits.lams is not None
        return points.compress(np.take_along_axis(trial.fits.lams, points[None], 0)[0] > 0)

    def _add(self, curve: Curve, second: Axis, compared: bool) -> None:
        self.curves.append(curve)
        self.curves.sort(key=lambda each: each.second, reverse=second.largest_is_simplest)
        risk = self.judged(self.stacked("risk"))
        best, near = self.paths[lowest(risk)], risk.min() + 2 * PROMISED * np.abs(risk.min())
        for place, each in enumerate(self.curves):
            may_win = compared or self.judged(each.estimate.risk).min() <= near
            if place not in best and not (isinstance(each.trial, LaneTrial) and may_win):
                each.trial, each.estimate = None, replace(each.estimate, errors_at=None)

    def _along_path(self, method: Method, second: float, workspace: Workspace) -> Curve:
        design, scaling = method.stage(workspace, self.settings)
        axis, whole = next(iter(method.checked_axes), None), design.whole(scaling)
        grid = method.grid(whole) if axis is None or axis.values is None else axis.values
        remembers = (workspace.shared or not np.isnan(second)) and memory.fits(
            (workspace.folds.cells + 2) * design.room
        )
        trial = Trial(method, design, scaling, grid, self.settings.own_metric, remembers)
        if self.criterion in ("cv", "loo") and fold_paths.suits(trial):
            require_folds(design)
            return in_pool(lambda: self._curve(LaneTrial.of(trial), second, workspace))
        return self._curve(trial, second, workspace)

    def _curve(self, trial: Trial, second: float, workspace: Workspace) -> Curve:
        method, whole, axis = trial.method, trial.whole, next(iter(trial.method.checked_axes), None)
        if axis is None or axis.values is not None:
            return Curve(method, second, trial.grid, self._assess(trial, workspace.shared), trial)
        if not (scout := method.scout(whole)):
            return self._grown(trial, second, axis, workspace.shared)

        def around_the_best(curve: Curve) -> Array:
            return method.grid_around(whole, curve.grid[lowest(self.judged(curve.estimate.risk))])

        trial = trial.on(around_the_best(self._along_path(scout, second, workspace)))
        return self._grown(trial, second, axis, workspace.shared, around_the_best)

    def _grown(
        self,
        trial: Trial,
        second: float,
        axis: Axis,
        shared: bool,
        shortened: Callable[[Curve], Array] | None = None,
    ) -> Curve:
        """Along an automatic grid, which ends early, or grows until its best point is inside."""
        method, grid, known, is_final = trial.method, trial.grid, None, False
        by_stretches = isinstance(trial, LaneTrial) and not trial.rereads
        count = 3 * STRETCH if by_stretches else len(grid)
        while True:
            trial = trial.on(grid[:count])
            if not is_final and (end := until_saturated(trial, grid, axis.continuous)):
                trial, grid, is_final = trial.first(end), grid[:end], True
            estimate = self._assess(trial, shared, known)
            curve, count = Curve(method, second, trial.grid, estimate, trial), len(trial.grid)
            failed = not self.settings.loss.quadratic and _before_failure(estimate.risk)
            if end := until_turned(trial, estimate) or failed:
                return Curve(method, second, grid[:end], estimate.first(end), trial.first(end))
            if count < len(grid):
                is_dear = isinstance(trial, LaneTrial) and trial.paths.task.is_dear
                may_end = lowest(self.judged(estimate.risk))[0] < count - STRETCH // 2
                count += STRETCH * (1 if is_dear or may_end else 3)
                continue
            if is_final:
                return curve
            # A shorter grid than the scout's may be proved.
            if shortened and trial.fits.cautions and len(shorter := shortened(curve)) < len(grid):
                shortened, grid = None, shorter
                continue
            if not len(further := _further(trial, axis, self.judged(estimate.risk))):
                return curve
            first, grid = grid[0], axis.ordered(np.concatenate([grid, further]))
            resumes = axis.continuous and self.settings.loss.quadratic and grid[0] == first
            known, count = estimate if resumes else None, len(grid)
            del estimate, curve  # they hold every fold's path

    def _settle_choice(self) -> None:
        """Refine each point that could still be chosen, and make the fit that is returned exact."""
        refinement = self.refinement()
        while True:
            joined = Estimate(
                self.stacked("risk"), self.stacked("stderr"), None, self.stacked("by_split")
            )
            slacks = np.concatenate([curve.slacks for curve in self.curves])
            points, slack = refinement.doubtful(*self.standing(joined), slacks)
            if not len(points):
                break
            self.refine(points, np.ones((len(points), 1), bool), slack)
        place = self.paths[self.chosen[0]]
        if isinstance(trial := self.curves[place].trial, LaneTrial):
            self.curves[place].trial = trial.exact_at(
                self.chosen[0] - self.paths.searchsorted(place)
            )

    def refinement(self) -> Refinement:
        tasks = self._tasks
        probes, rereads = any(each.may_lag for each in tasks), tasks[0].oracle.rereads
        slack, size = CLOSE if rereads else self._first_slack, size_of_risk(tasks[0].design)
        is_dear = not rereads and any(task.is_dear for task in tasks)
        return Refinement(self.settings.rule, self.paths, slack, probes, rereads, is_dear, size)

    @property
    def _first_slack(self) -> float:
        """No more steps than the choice needs, unless they cost little and a fit may lag."""
        tasks = self._tasks
        is_close = all((each.is_slight or each.may_lag) and not each.is_dear for each in tasks)
        return CLOSE if is_close else NEAR

    @property
    def _tasks(self) -> list[Task]:
        return [each.trial.paths.task for each in self.curves if isinstance(each.trial, LaneTrial)]

    def refine_folds(self, folds: Sequence[int], chosen: Sequence[Index]) -> None:
        """Make each of these folds' errors exact at its own point."""
        points = np.unique(firsts := [each[0] for each in chosen])
        wanted = np.zeros((len(points), len(self.stacked("by_split"))), bool)
        wanted[np.searchsorted(points, firsts), folds] = True
        self.refine(points, wanted, self._first_slack)

    def refine(self, points: Index, folds: Mask, slack: float) -> None:
        for place, curve in enumerate(self.curves):
            if isinstance(curve.trial, LaneTrial) and (own := self.paths[points] == place).any():
                curve.trial.refine(points[own] - self.paths.searchsorted(place), folds[own], slack)
                curve.estimate = curve.trial.estimate()

    def standing(self, estimate: Estimate) -> tuple[Vector, Vector]:
        """The risk and standard error that decide, where all the responses get the same point."""
        stderr, by_split = estimate.stderr, estimate.by_split
        if self.method.responses_share_point() and by_split is not None and stderr.shape[1] > 1:
            stderr = standard_error(self.judged(by_split))
        return self.judged(estimate.risk)[:, 0], stderr[:, 0]

    def _assess(self, trial: Trial, shared: bool, known: Estimate | None = None) -> Estimate:
        if self.criterion is None:
            nothing = np.zeros((len(trial.grid), trial.design.responses))
            return Estimate(nothing, nothing, None)
        if isinstance(trial, LaneTrial):
            return trial.estimate()
        estimate = self._by_criterion(trial, self.criterion, shared, known)
        return replace(estimate, risk=unless_failed(estimate.risk, trial.fits))

    def _by_criterion(
        self, trial: Trial, criterion: str, shared: bool, known: Estimate | None
    ) -> Estimate:
        if criterion == "loo" and leaves_one_out(trial.method, self.settings):
            return leave_one_out(trial)
        if criterion == "alo":
            return approximate_leave_one_out(trial)
        if criterion not in ("cv", "loo"):
            return by_formula(trial, criterion)
        if not shared and (each := fold_paths.of_each_response(trial)):
            require_folds(trial.design)
            alone = memory.in_turns(self._alone, 4 * trial.design.room)
            return Estimate.side_by_side(parallel_map(alone, each, np.inf))
        return cross_validate(trial, shared, known)

    def _alone(self, trial: Trial) -> Estimate:
        """Of one response, refined about its own choice. Only that point's errors are kept."""
        trial = LaneTrial.of(trial)
        curve = Curve(trial.method, np.nan, trial.grid, trial.estimate(), trial)
        (search := replace(self, curves=[curve]))._settle_choice()
        if any(axis.tuned for axis in self.method.checked_axes[1:]):  # other paths are its rivals
            search.refine(lowest(curve.estimate.risk), np.ones((1, 1), bool), CLOSEST)
        assert curve.estimate.errors_at is not None
        errors = curve.estimate.errors_at(chosen := search.chosen)
        return replace(curve.estimate, errors_at=lambda at: np.where(at == chosen, errors, np.nan))


def leaves_one_out(method: Method, settings: Settings) -> bool:
    """Whether it does so exactly, in closed form."""
    return method.has_closed_leave_one_out() and settings.loss.quadratic and not settings.own_metric


def _before_failure(risk: Matrix) -> int | None:
    """The points before the first fit past the best one that failed, if any did."""
    failed = np.isinf(risk[:, 0]) & (np.arange(len(risk)) > lowest(risk)[0])
    return int(failed.argmax()) if failed.any() else None


def _further(trial: Trial, axis: Axis, risk: Matrix) -> Array:
    """More points for an automatic grid."""
    method, grid, best = trial.method, trial.grid, lowest(risk)
    if method.promises_more(trial.whole, lambda: trial.fits, risk):
        return method.further(trial.whole, grid, np.full_like(best, len(grid) - 1))
    return grid[:0] if _has_levelled(trial, axis, risk) else method.further(trial.whole, grid, best)


def _has_levelled(trial: Trial, axis: Axis, risk: Matrix) -> bool:
    """Where each further point needs passes over the rows, none is spent on a flat curve."""
    if trial.design.source.target.loss.quadratic or not axis.continuous or len(risk) < 10:
        return False
    end = risk[:5] if lowest(risk)[0] == 0 else risk[-5:]
    return bool(np.ptp(end) <= LEVEL * np.abs(end).max())


def _edge_cautions(axis: Axis, best: Index) -> list[ShrinkageWarning]:
    values = axis.values
    if values is None or len(values) < 3 or axis.name not in (*PENALTIES, *LIMITS):
        return []
    edges = [
        values[end] for end in (0, len(values) - 1) if end in best and 0 < values[end] < np.inf
    ]
    return [
        GridWarning(
            "The best ",
            Argument(axis.name),
            f", {edge:g}, is at the edge of the grid that was given, so a better one may lie "
            "beyond. Extend the grid, or leave ",
            Argument(axis.name),
            " out to have it made.",
        )
        for edge in edges
    ]
