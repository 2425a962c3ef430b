"""Selection on complementary half-samples, with Shah and Samworth's bound on false selections.

A half-sample is a set of cells, so tall data is still read once.
"""

from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from shrinkage.arrays import Array, Mask, Vector, spans
from shrinkage.catalogue import title_of
from shrinkage.design.folds import make_folds
from shrinkage.design.passes import side_by_side
from shrinkage.design.problems.base import Problem
from shrinkage.design.workspace import Workspace
from shrinkage.errors import DataError, SettingError, ShrinkageWarning, warn
from shrinkage.jobs.recipe import Recipe
from shrinkage.messages import Argument
from shrinkage.methods.base import Method
from shrinkage.methods.debiased import DebiasedLasso
from shrinkage.methods.equal_terms import on_equal_terms
from shrinkage.methods.lasso import Lasso
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.model.selections import Selections
from shrinkage.runtime.threads import parallel_map
from shrinkage.solvers.choose import in_lanes
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.paths.solve import solve_side_by_side
from shrinkage.table.source import Source
from shrinkage.tuning.estimation import settle
from shrinkage.tuning.fold_paths import MOST_SETS
from shrinkage.tuning.refinement import CLOSE

MOST_CELLS, LEAST_CELLS = 32, 8
STRICTEST = 0.9  # each half takes as many columns as keep the bound at this threshold
FIRST_POINTS, FINE = 14, 40  # of a path; and with more than this, every second is enough
_NEVER_SELECTING = ("ols", "glm", "ridge", "bayes", "pcr", "pls", "kernel", "additive")
Found = tuple[Mask, tuple[ShrinkageWarning, ...]]  # the columns that a half chose


@dataclass(frozen=True, eq=False)
class Resampling:
    recipe: Recipe
    resamples: int = 100
    false_positives: float = 1

    def __post_init__(self) -> None:
        if (name := self.recipe.method.name) in _NEVER_SELECTING:
            raise SettingError(
                f"Stability needs a method that selects, such as the lasso. "
                f"{title_of(name).capitalize()} keeps every column."
            )
        if not isinstance(self.resamples, Integral) or self.resamples < 10:
            raise SettingError(Argument("resamples"), " must be a whole number from 10 up.")
        if not isinstance(self.false_positives, Real) or not 0 < self.false_positives < np.inf:
            raise SettingError(Argument("false_positives"), " must be a number above 0.")

    def workspace(self, source: Source, seed: int) -> Workspace:
        units = len(source.groups or ()) or (source.times and len(source.times.values))
        cells = (
            min(units or (len(source.loaded) if source.loaded else MOST_CELLS), MOST_CELLS) // 2 * 2
        )
        if cells < LEAST_CELLS:
            raise DataError(
                f"Stability needs at least {LEAST_CELLS} rows, groups or times to halve."
            )
        folds = make_folds(cells - (source.times is not None), source, seed)
        return Workspace(source, replace(folds, least_rows=0), seed)

    def on(self, workspace: Workspace) -> Selections:
        recipe, pairs = self.recipe.for_target(workspace.source), (self.resamples + 1) // 2
        if recipe.settings.scale == "auto":
            recipe = replace(recipe, settings=replace(recipe.settings, scale="sd"))
        settle(workspace, recipe.settings)
        method, schema = _with_one_path(recipe, workspace), workspace.source.schema
        design, scaling = method.stage(workspace, recipe.settings)
        competing = scaling.varying(design.margins) & ~scaling.kept
        kept, open_ = (np.zeros(len(schema.columns), bool) for _ in range(2))
        kept[schema.owners[scaling.kept]] = True
        open_[schema.owners[competing]] = True
        if (candidates := int(open_.sum())) < 2:
            raise DataError("Stability needs at least two columns to choose between.")
        allowed = np.sqrt(self.false_positives * candidates / _factor(STRICTEST, pairs))
        most = max(int(min(allowed, candidates / 3**0.5, design.margins.rows / 4)), 1)
        chance, most = most / candidates, _limit(method, most, candidates)
        method, scaling = on_equal_terms(method, design, scaling, competing, chance)

        def chosen(run: slice) -> list[Found]:
            problems = [design.problem(train, scaling) for train in halves[run]]
            return _first_columns(method, problems, open_, most)

        halves, together = _halves(design.everything, pairs, workspace.seed), False
        if not design.rereads and (penalty_on := method.penalty_along()):
            whole = design.whole(scaling)
            together = in_lanes(whole, penalty_on(whole), np.ones(FIRST_POINTS))
        runs = list(spans(len(halves), 1, MOST_SETS if together else 1))
        if design.rereads:
            parts = side_by_side(design.source, chosen, runs)
        else:
            parts = parallel_map(chosen, runs, len(halves) * method.work(design), "Resampling")
        found = [each for part in parts for each in part]
        cautions = {each.topic: each for _, own in found for each in own}.values()
        for caution in cautions:
            warn(caution)
        shares = np.mean([columns for columns, _ in found], axis=0)
        threshold, bound = _threshold(shares.sum(), candidates, pairs, self.false_positives)
        return Selections(
            *(method.name, schema.columns, schema.named, np.where(kept, 1.0, shares), kept),
            *(threshold, bound, len(halves), float(shares.sum()), design.margins.rows),
            (*workspace.source.notes, *(each.message for each in cautions)),
        )


def _with_one_path(recipe: Recipe, workspace: Workspace) -> Method:
    """A second argument that would be tuned takes the middle of its grid, so y plays no part."""
    method = recipe.method
    if isinstance(method, DebiasedLasso):  # which selects as its lasso does
        method = Lasso(lam=method.lam)
    for second in (each for each in method.checked_axes[1:] if each.tuned):
        values = second.values
        values = method.second_grid(workspace, recipe.settings) if values is None else values
        method = replace(method, **{second.name: float(values[len(values) // 2])})  # type: ignore[type-var]
    return method


def _limit(method: Method, most: int, candidates: int) -> int:
    """How many columns a half may take: `most`, or all that a fixed setting selects."""
    axis = method.checked_axes[0]
    if axis.values is None:
        return most
    size = candidates if axis.continuous else int(axis.values.max())
    return min(most, size) if axis.tuned else size


def _halves(filled: Mask, pairs: int, seed: int) -> list[Mask]:
    rng, cells, halves = np.random.default_rng(seed), np.flatnonzero(filled), []
    for _ in range(pairs):
        own = np.array_split(rng.permutation(cells), 2)
        halves += [np.isin(np.arange(len(filled)), each) for each in own]
    return halves


def _first_columns(method: Method, problems: list[Problem], open_: Mask, most: int) -> list[Found]:
    """The first `most` to enter each one's path."""
    grids, points = [_grid(method, problem) for problem in problems], FIRST_POINTS
    while True:
        paths = _paths(method, problems, [grid[:points] for grid in grids])
        entries = [
            _entries(problem, fits.coefficients, open_)
            for problem, fits in zip(problems, paths, strict=True)
        ]
        counts = [np.count_nonzero(size) for _, size in entries]
        if all(n >= most or points >= len(grid) for n, grid in zip(counts, grids, strict=True)):
            break
        points *= 2
    found = []
    for (entry, size), fits in zip(entries, paths, strict=True):
        first = np.zeros(len(open_), bool)
        first[np.lexsort((-size, entry))[:most]] = True
        found.append((first & (size > 0), fits.cautions))
    return found


def _grid(method: Method, problem: Problem) -> Array:
    axis = method.checked_axes[0]
    grid: Array = method.grid(problem) if axis.values is None else axis.values
    if axis.values is None and axis.continuous:  # this half's own top, which `path` will scale
        grid = (grid[::2] if len(grid) > FINE else grid) / problem.share
    return grid


def _paths(method: Method, problems: list[Problem], grids: list[Array]) -> list[Fits]:
    """Several are the lanes of one solver."""
    if len(problems) == 1:
        return [method.path(problems[0], grids[0])]
    penalty_on, points = method.penalty_along(), np.arange(max(map(len, grids)))
    assert penalty_on is not None
    lams = np.transpose([grid.take(points, mode="clip") for grid in grids])
    return solve_side_by_side(problems, penalty_on, lams, CLOSE)


def _entries(problem: Problem, path: Coefficients, open_: Mask) -> tuple[Vector, Vector]:
    """The point at which each column enters, and its size there; 0 if it never does."""
    points = path.shape[1]
    support, theta = path.at(np.arange(points)[:, None])
    owners, places = np.unique(problem.scaling.owners[support], return_inverse=True)
    sizes = np.zeros((len(owners), points))
    np.add.at(sizes, places, (theta**2).sum(axis=2) * problem.diagonal[support, None])
    entry, size = np.full(len(open_), np.inf), np.zeros(len(open_))
    first = (sizes > 0).argmax(axis=1)
    size[owners] = sizes[np.arange(len(owners)), first] * open_[owners]
    entry[owners] = np.where(size[owners] > 0, first, np.inf)
    return entry, size


def _factor(threshold: float, pairs: int) -> float:
    """Times q²/p, it bounds the false selections, if their frequencies have one mode."""
    if threshold <= 0.75:
        return 1 / (2 * (2 * threshold - 1 - 1 / (2 * pairs)))
    return 4 * (1 - threshold + 1 / (2 * pairs)) / (1 + 1 / pairs)


def _threshold(taken: float, candidates: int, pairs: int, allowed: float) -> tuple[float, float]:
    """The least frequency whose bound is within `allowed`, and that bound. Infinity if none is."""
    share = taken / candidates
    least = 0.5 + min(share**2, 1 / (2 * pairs) + 0.75 * share**2) if share <= 3**-0.5 else 1
    for count in range(pairs + 2, 2 * pairs + 1):
        threshold = count / (2 * pairs)
        factor = _factor(threshold, pairs) if threshold > least else 1 / (2 * threshold - 1)
        if factor * taken * share <= allowed * (1 + 1e-12):
            return threshold, factor * taken * share
    return np.inf, 0.0
