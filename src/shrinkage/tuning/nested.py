"""Nested cross-validation: each fold is predicted by a model that was tuned without it."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from shrinkage.arrays import Array, Index, Mask
from shrinkage.design.folds import Split
from shrinkage.design.passes import side_by_side
from shrinkage.design.problems.base import Problem
from shrinkage.design.workspace import Workspace
from shrinkage.errors import DataError, SettingError, ShrinkageWarning
from shrinkage.messages import Argument
from shrinkage.runtime import memory
from shrinkage.runtime.threads import parallel_map
from shrinkage.tuning.measuring import Totals
from shrinkage.tuning.search import Search
from shrinkage.tuning.trial import Trial, cautions_of, over_folds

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
        inner, cautions = self._inner_errors(searches)
        errors, points = [], []
        for search, of_search in zip(searches, inner, strict=True):
            by_split, rows = search.stacked("by_split"), []
            for k in self.outer:
                chosen = np.zeros(by_split.shape[2], int)
                if of_search:
                    pairs = [pair for pair in self._tests if pair[0] == k]
                    weights = np.array([self._weights[self._tests[pair]].sum() for pair in pairs])
                    if within := over_folds([of_search[pair] for pair in pairs], weights):
                        # Where the outer fold's own fit failed, there is none to choose.
                        risk = np.where(np.isinf(by_split[k]), np.inf, within.risk)
                        chosen = search.choose(risk, within.stderr, within.by_split)
                rows.append(by_split[k, chosen, np.arange(len(chosen))])
                points.append(chosen)
            errors.append(rows)
        return np.array(errors), np.reshape(points, np.shape(errors)), cautions

    def _inner_errors(
        self, searches: Sequence[Search]
    ) -> tuple[list[dict[Pair, Totals | None]], list[list[ShrinkageWarning]]]:
        """Training sets go outside and methods inside, so that each spectrum is computed once."""
        trials = [self.trials(search) if len(search.paths) > 1 else [] for search in searches]
        found: list[dict[Pair, Totals | None]] = [{} for _ in searches]
        cautions: list[list[ShrinkageWarning]] = [[] for _ in searches]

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
