"""The search over one argument or two, on grids that grow until the best point is inside."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkage.arrays import Array, Index, Matrix
from shrinkage.design.routes.family import SurvivalDesign
from shrinkage.design.workspace import Workspace
from shrinkage.errors import GridWarning, ShrinkageWarning
from shrinkage.losses.metrics import require_suited
from shrinkage.messages import Argument
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Method
from shrinkage.model.path import Tuning
from shrinkage.runtime import progress
from shrinkage.settings import Settings
from shrinkage.tuning.approximate import approximate_leave_one_out
from shrinkage.tuning.choose import choose, lowest
from shrinkage.tuning.criteria import by_formula
from shrinkage.tuning.cross_validate import cross_validate
from shrinkage.tuning.leave_one_out import leave_one_out
from shrinkage.tuning.trial import Estimate, Trial, standard_error, unless_failed

PENALTIES = ("lam", "ridge_lam", "gamma")
LIMITS = ("bound", "df")  # a penalty, in its form as a constraint
SATURATED = 0.01  # of the simplest fit's deviance
PAST_SATURATION = 0.5  # of that λ: the folds have caught up by then, and further fits are dear
LEVEL = 2e-5  # of the risk


@dataclass(eq=False)
class Curve:
    """The risk along one path."""

    method: Method  # with its second argument, if it has one, fixed
    second: float
    grid: Array
    estimate: Estimate
    trial: Trial | None  # dropped once another path is better, since it may hold n×n matrices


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
            return search
        second = method.checked_axes[1]
        start = pending = (
            method.second_grid(workspace, settings) if second.values is None else second.values
        )
        with progress.stage(f"Trying values of {second.name}" if second.tuned else None) as advance:
            while len(pending):
                for value in pending.tolist():
                    fixed = method if np.isnan(value) else replace(method, **{second.name: value})  # type: ignore[type-var]
                    search._add(search._along_path(fixed, value, workspace), second)
                    advance()
                tried = np.array([curve.second for curve in search.curves])
                best = search.paths[lowest(search.judged(search.stacked("risk")))]
                pending = (
                    method.second_further(start, tried, best)
                    if second.values is None
                    else tried[:0]
                )
        return search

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

    def _add(self, curve: Curve, second: Axis) -> None:
        self.curves.append(curve)
        self.curves.sort(key=lambda each: each.second, reverse=second.largest_is_simplest)
        best = self.paths[lowest(self.judged(self.stacked("risk")))]
        for place, each in enumerate(self.curves):
            if place not in best:
                each.trial, each.estimate = None, replace(each.estimate, errors_at=None)

    def _along_path(self, method: Method, second: float, workspace: Workspace) -> Curve:
        design, scaling = method.stage(workspace, self.settings)
        axis = next(iter(method.checked_axes), None)
        automatic = axis is None or axis.values is None
        grid = (
            method.grid(design.whole(scaling))
            if axis is None or axis.values is None
            else axis.values
        )

        def around_the_best(curve: Curve) -> Array:
            best = curve.grid[lowest(self.judged(curve.estimate.risk))]
            return method.grid_around(design.whole(scaling), best)

        scout = method.scout(design.whole(scaling)) if automatic else None
        if scout:
            grid = around_the_best(self._along_path(scout, second, workspace))
        known = None
        while True:
            trial = Trial(method, design, scaling, grid, self.settings.own_metric)
            if axis is not None and automatic and (count := _until_saturated(trial, axis)):
                trial, grid, automatic = trial.first(count), grid[:count], False
            estimate = self._assess(trial, workspace.shared, known)
            if axis is None or axis.values is not None:
                return Curve(method, second, grid, estimate, trial)
            if trial.fits.solution and (end := _before_failure(estimate.risk)) < len(grid):
                return Curve(method, second, grid[:end], estimate.first(end), trial.first(end))
            if not automatic:
                return Curve(method, second, grid, estimate, trial)
            if scout and trial.fits.cautions:  # a shorter grid than the scout's may be proved
                shorter = around_the_best(Curve(method, second, grid, estimate, trial))
                if len(shorter) < len(grid):
                    scout, grid = None, shorter
                    continue
            if not len(further := _further(trial, axis, self.judged(estimate.risk))):
                return Curve(method, second, grid, estimate, trial)
            first, grid = grid[0], axis.ordered(np.concatenate([grid, further]))
            # Under other losses the folds follow the fit to all the rows, point by point.
            resumes = axis.continuous and self.settings.loss.quadratic and grid[0] == first
            known = estimate if resumes else None
            del estimate  # it holds every fold's path

    def _assess(self, trial: Trial, shared: bool, known: Estimate | None) -> Estimate:
        if self.criterion is None:
            nothing = np.zeros((len(trial.grid), trial.design.responses))
            return Estimate(nothing, nothing, None)
        estimate = self._by_criterion(trial, self.criterion, shared, known)
        return replace(estimate, risk=unless_failed(estimate.risk, trial.fits))

    def _by_criterion(
        self, trial: Trial, criterion: str, shared: bool, known: Estimate | None
    ) -> Estimate:
        if criterion == "loo" and leaves_one_out(trial.method, self.settings):
            return leave_one_out(trial)
        if criterion == "alo":
            return approximate_leave_one_out(trial)
        if criterion in ("cv", "loo"):
            return cross_validate(trial, shared, known)
        return by_formula(trial, criterion)


def leaves_one_out(method: Method, settings: Settings) -> bool:
    """Whether it does so exactly, in closed form."""
    return method.has_closed_leave_one_out() and settings.loss.quadratic and not settings.own_metric


def _until_saturated(trial: Trial, axis: Axis) -> int | None:
    """The points to keep, if the grid ends where a fit to labels or events is all but exact."""
    design, least = trial.design, 0.0
    if isinstance(design, SurvivalDesign):
        least = design.sets(design.everything).least_deviance()
    elif (classes := design.source.target.classes) is None or classes.shares:
        return None
    exact = trial.deviance[:, 0] - least < SATURATED * (trial.deviance[0, 0] - least)
    if not exact.any():
        return None
    first, grid = int(exact.argmax()), trial.grid
    if trial.method.ends_at_saturation():
        return first + (not axis.continuous)
    return int(np.count_nonzero(grid >= PAST_SATURATION * grid[first])) if axis.continuous else None


def _before_failure(risk: Matrix) -> int:
    """The points before the first fit past the best one that failed."""
    failed = np.isinf(risk[:, 0]) & (np.arange(len(risk)) > lowest(risk)[0])
    return int(failed.argmax()) if failed.any() else len(risk)


def _further(trial: Trial, axis: Axis, risk: Matrix) -> Array:
    """More points for an automatic grid."""
    method, grid, best = trial.method, trial.grid, lowest(risk)
    if method.promises_more(trial.whole, trial.fits, risk):
        return method.further(trial.whole, grid, np.full_like(best, len(grid) - 1))
    return grid[:0] if _has_levelled(trial, axis, risk) else method.further(trial.whole, grid, best)


def _has_levelled(trial: Trial, axis: Axis, risk: Matrix) -> bool:
    """Where each further point needs passes over the rows, none is spent on a flat curve."""
    if trial.fits.solution is None or not axis.continuous or len(risk) < 10:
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
