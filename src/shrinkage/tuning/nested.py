"""Nested cross-validation: each fold is predicted by a model that was tuned without it."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, product

import numpy as np

from shrinkage.arrays import Array, Index, Mask
from shrinkage.design.folds import Split
from shrinkage.design.passes import side_by_side
from shrinkage.design.problems.base import Problem
from shrinkage.design.workspace import Workspace
from shrinkage.errors import DataError, SettingError, ShrinkageWarning
from shrinkage.messages import Argument
from shrinkage.runtime import memory
from shrinkage.runtime.threads import in_pool, parallel_map
from shrinkage.tuning import fold_paths
from shrinkage.tuning.fold_paths import FoldPaths
from shrinkage.tuning.measuring import Totals
from shrinkage.tuning.search import Search
from shrinkage.tuning.trial import Estimate, Trial, cautions_of, over_folds

Pair = tuple[int, int]  # an outer split, and an inner one


class Nesting:
    """The inner splits of outer split k are the others, cut down to k's training set.

    Leaving out folds j and k gives one training set, which serves both as outer folds.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._weights = workspace, workspace.design.weights
        splits = list(workspace.design.splits())
        if np.sum([split.test for split in splits], axis=0).max(initial=0) > 1:
            raise SettingError(
                "compare needs folds that share no test rows, and those of ",
                Argument("cv"),
                " overlap.",
            )
        self._inner: dict[bytes, tuple[Mask, dict[Pair, Mask]]] = {}
        for (k, outer), (j, inner) in product(enumerate(splits), repeat=2):
            train, test = Split(outer.train & inner.train, outer.train & inner.test)
            if train.any() and test.any():
                self._inner.setdefault(train.tobytes(), (train, {}))[1][k, j] = test
        self._tests = {
            pair: test for _, tests in self._inner.values() for pair, test in tests.items()
        }
        self.outer = sorted({k for k, _ in self._tests})  # forward in time, the first has no inner
        if len(self.outer) < 2:
            raise DataError(
                "compare tunes within each fold, so it needs at least three folds of rows."
            )
        self.weights = np.array([self._weights[splits[k].test].sum() for k in self.outer])
        rows = workspace.design.rows
        self.fewest_rows = min(rows[splits[k].train].sum() for k in self.outer)
        self.fewest_inner_rows = min(rows[train].sum() for train, _ in self._inner.values())

    def errors(
        self, searches: Sequence[Search]
    ) -> tuple[Array, Index, list[list[ShrinkageWarning]]]:
        """Each outer fold's mean loss, and its point; both (searches, outer folds, responses).

        The loss is NaN in a fold that the metric cannot judge.
        """
        trials = [self.trials(search) if len(search.paths) > 1 else [] for search in searches]
        apart = [[] if any(map(fold_paths.suits, each)) else each for each in trials]
        inner, cautions = self._inner_errors(apart)
        errors, points = [], []
        for place, search in enumerate(searches):
            if trials[place] and not apart[place]:
                chosen = in_pool(partial(self._in_lanes, search, trials[place], cautions[place]))
            else:
                chosen = [
                    self._chosen(search, k, self._within(k, inner[place])) for k in self.outer
                ]
            search.refine_folds(self.outer, chosen)
            by_split = search.stacked("by_split")
            errors.append(
                [
                    by_split[k, own, np.arange(len(own))]
                    for k, own in zip(self.outer, chosen, strict=True)
                ]
            )
            points.append(chosen)
        return np.array(errors), np.array(points), cautions

    def _within(self, outer: int, totals: dict[Pair, Totals | None]) -> Estimate | None:
        pairs = [pair for pair in totals if pair[0] == outer]
        weights = np.array([self._weights[self._tests[pair]].sum() for pair in pairs])
        return over_folds([totals[pair] for pair in pairs], weights)

    def _chosen(self, search: Search, outer: int, within: Estimate | None) -> Index:
        own = search.stacked("by_split")[outer]
        if within is None:
            return np.zeros(own.shape[1], int)
        # Where the outer fold's own fit failed, there is none to choose.
        return search.choose(
            np.where(np.isinf(own), np.inf, within.risk), within.stderr, within.by_split
        )

    def _in_lanes(
        self, search: Search, trials: list[Trial], cautions: list[ShrinkageWarning]
    ) -> list[Index]:
        """Each outer fold's choice, from inner paths that are solved side by side."""
        trains, tests = zip(*self._inner.values(), strict=True)
        curves = [
            FoldPaths(trial, trains, [list(each.values()) for each in tests]) for trial in trials
        ]
        holds = np.array(
            [[any(pair[0] == k for pair in each) for each in tests] for k in self.outer]
        )
        refinements = [search.refinement() for _ in self.outer]
        while True:
            found = []
            for paths in curves:
                paths.cover(paths.trial.grid)
                found.append(paths.totals(paths.trial.grid))
            totals = {
                pair: Totals.joined([each[place] for each in found])
                for place, pair in enumerate(chain(*tests))
            }
            estimates = [self._within(k, totals) for k in self.outer]
            slacks = np.vstack([paths.slacks(paths.trial.grid) for paths in curves])
            wanted = np.full_like(slacks, np.inf)
            for refinement, within, sets in zip(refinements, estimates, holds, strict=True):
                if within is not None:
                    points, slack = refinement.doubtful(
                        *search.standing(within), slacks[:, sets].max(axis=1)
                    )
                    wanted[np.ix_(points, sets)] = np.minimum(wanted[np.ix_(points, sets)], slack)
            if np.isinf(wanted).all():
                cautions += [each for paths in curves for each in paths.cautions.values()]
                return [
                    self._chosen(search, *each) for each in zip(self.outer, estimates, strict=True)
                ]
            for (place, paths), slack in product(
                enumerate(curves), np.unique(wanted[np.isfinite(wanted)])
            ):
                paths.refine(paths.trial.grid, wanted[search.paths == place] == slack, slack)

    def _inner_errors(
        self, trials: list[list[Trial]]
    ) -> tuple[list[dict[Pair, Totals | None]], list[list[ShrinkageWarning]]]:
        """Training sets go outside and methods inside, so that each spectrum is computed once."""
        found: list[dict[Pair, Totals | None]] = [{} for _ in trials]
        cautions: list[list[ShrinkageWarning]] = [[] for _ in trials]

        def run(inner: tuple[Mask, dict[Pair, Mask]]) -> None:
            train, tests = inner
            problems: dict[object, Problem] = {}
            for place, of_search in enumerate(trials):
                losses: dict[Pair, list[Totals | None]] = {pair: [] for pair in tests if of_search}
                for trial in of_search:
                    key = trial.design, trial.scaling
                    problem = problems.get(key) or trial.design.problem(train, trial.scaling)
                    if trial.design is self._workspace.under_loss:
                        problems[key] = problem
                    fits = trial.method.path(problem, trial.grid)
                    cautions[place] += cautions_of(fits)
                    for pair, test in tests.items():
                        losses[pair].append(trial.held_out(problem, fits, test))
                found[place] |= {pair: Totals.joined(curves) for pair, curves in losses.items()}

        works = [trial.method.work(trial.design) for of_search in trials for trial in of_search]
        work = sum(works) * all(works)  # of one training set: small ones only queue for the GIL
        if any(trial.rereads for of_search in trials for trial in of_search):
            side_by_side(self._workspace.source, run, list(self._inner.values()))
        else:
            room = sum(design.room for design in {t.design for each in trials for t in each})
            parallel_map(
                memory.in_turns(run, 2 * room),
                list(self._inner.values()),
                work,
                "Tuning within each fold",
            )
        return found, cautions

    def trials(self, search: Search) -> list[Trial]:
        return [
            curve.trial
            or Trial(
                curve.method,
                *curve.method.stage(self._workspace, search.settings),
                curve.grid,
                search.settings.own_metric,
            )
            for curve in search.curves
        ]
