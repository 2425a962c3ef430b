"""Stepwise selection under any smooth loss: in by score test, out by Wald's, and refitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from shrinkage.arrays import Array, Index, Matrix, Vector, ratio
from shrinkage.design.routes.objective import Objective
from shrinkage.design.sweeps.jobs import Job, within
from shrinkage.design.sweeps.rows import Rows
from shrinkage.penalties.weights import BARRED
from shrinkage.runtime.once import once
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.inference.dispersion import dispersion_to_select_by
from shrinkage.solvers.paths.finish import FOLD, from_cold, slack_of
from shrinkage.solvers.paths.fit import Fit
from shrinkage.solvers.paths.null import from_level, level_curvature, plain_weights
from shrinkage.solvers.paths.oracles.choose import forms_hessians
from shrinkage.solvers.paths.quadratic.factored import solved
from shrinkage.solvers.solution import FLAT, Solution, expected

DEPENDENT = 1e-8  # of a group's own curvature: what may be left of it once others are allowed for
STALE = 0.03  # a step after which the Hessian is formed again
SATURATED = 1e-7  # of the null fit's curvature


@dataclass(frozen=True, eq=False)
class _Step:
    places: Index  # of the model's terms among all the candidates, rising
    found: Fit
    rank: int  # of the terms that are not kept, over all the outputs
    p_value: float = 0.0  # of the group whose entry, or leaving, is next to this step


def by_scores(problem: Objective, grid: Array, backward: bool, by_tests: bool) -> Fits:
    """The grid holds sizes, or with `by_tests` the levels of the tests."""
    search = _Search(problem, by_tests)
    if backward:
        steps = list(search.backward())[::-1]
        dropped = (
            np.minimum.accumulate([step.p_value for step in steps[:0:-1]] or [0]) > grid[:, None]
        )
        sizes = len(steps) - 1 - dropped.sum(axis=1) if by_tests else grid
    else:
        steps = list(search.forward(grid.max()))
        passed = np.maximum.accumulate([step.p_value for step in steps[1:]] or [1]) < grid[:, None]
        sizes = passed.sum(axis=1) if by_tests else grid
    sizes = np.minimum(sizes, len(steps) - 1)
    return search.fits([steps[size] for size in sizes], sizes)


class _Search:
    def __init__(self, problem: Objective, by_tests: bool) -> None:
        self.problem, self.by_tests = problem, by_tests
        self.terms = np.union1d(problem.kept, problem.live)
        self.kept = np.searchsorted(self.terms, problem.kept)
        live = np.searchsorted(self.terms, problem.live)
        cuts = np.flatnonzero(np.diff(problem.scaling.owners[problem.live])) + 1
        self.groups = np.split(live, cuts) if len(live) else []

    def forward(self, limit: float) -> Iterator[_Step]:
        """Up to a size, or while the best test passes a level."""
        problem, waiting = self.problem, list(self.groups)
        step = _Step(self.kept, self._refit(self.kept, None), 0)
        yield step
        while waiting and (self.by_tests or len(self.groups) - len(waiting) < limit):
            wide = [group + 1 for group in waiting if len(group) > 1]
            B = self._spread(step.places, step.found.B, np.arange(len(self.terms)))
            job = partial(_scores, B.reshape(-1, problem.outputs, 1), step.places + 1, wide)
            gradient, crossed, squares, pearson, *blocks = self._total(job)
            curvature = (squares[0] if problem.loss.additive else squares).max()
            if curvature < SATURATED * problem.margins.weight * level_curvature(problem):
                return
            statistics, ranks = self._score_tests(step, waiting, gradient, crossed, squares, blocks)
            p_values = self._p_values(statistics, ranks, pearson, step)
            room = problem.free_rows * problem.free_outputs - step.rank
            worth = np.where((ranks > 0) & (ranks <= room), statistics, -1.0)
            if self.by_tests:
                worth[p_values > p_values.min()] = -1
            best = int(np.argmax(worth >= worth.max() * (1 - 1e-9)))  # copies tie but for rounding
            if worth.max() < 0 or (self.by_tests and p_values[best] >= limit):
                return
            places = np.union1d(step.places, waiting.pop(best))
            step = _Step(places, self._refit(places, step), step.rank + ranks[best], p_values[best])
            yield step

    def backward(self) -> Iterator[_Step]:
        problem, inside, step = self.problem, list(self.groups), None
        places = np.arange(len(self.terms))
        while inside:
            found = judged = self._refit(places, step)
            if found.drifts.any():  # Wald's test would drop first the very columns that separate
                judged = self._refit(places, None, ridge=level_curvature(problem))
            coordinates = problem.coordinates(self.terms[places])
            job = partial(expected, judged.B.reshape(-1, problem.outputs, 1))
            hessian, pearson = problem.total_of(
                job, coordinates, outputs=4, least_rows=8 * len(judged.B)
            )
            hessian, flat = self._steadied(hessian, np.arange(len(hessian)), pinned=False)
            inverse = np.linalg.inv(hessian)
            statistics, ranks = np.zeros(len(inside)), np.zeros(len(inside), int)
            for place, group in enumerate(inside):
                own = self._flat(1 + np.searchsorted(places, group))
                variances, vectors = np.linalg.eigh(inverse[np.ix_(own, own)])
                real = variances * flat < 1e-3
                statistics[place] = np.sum(
                    (judged.B[own, 0] @ vectors)[real] ** 2 / variances[real]
                )
                ranks[place] = real.sum()
            rank = round(np.sum(1 - flat * inverse.diagonal()))
            rank -= problem.free_outputs * (problem.intercept + problem.kept_rank)
            if problem.loss.robust:  # the information takes every row to lie within δ
                job = partial(within, judged.B[:, None])
                statistics *= (problem.total_of(job, coordinates)[0] / problem.margins.weight) ** 2
            p_values = self._p_values(statistics, ranks, pearson, _Step(places, judged, rank))
            cost = np.where(self.by_tests & (p_values < p_values.max()), np.inf, statistics)
            worst = len(cost) - 1 - int(np.argmin(cost[::-1]))
            step = _Step(places, found, max(rank, 0), p_values[worst])
            yield step
            places = np.setdiff1d(places, inside.pop(worst))
        yield _Step(places, self._refit(places, step), 0)

    def fits(self, steps: list[_Step], sizes: Index) -> Fits:
        problem = self.problem
        places = np.unique(np.concatenate([step.places for step in steps]))
        B, drift = (
            np.hstack(
                [self._spread(step.places, getattr(step.found, name), places) for step in steps]
            )
            for name in ("B", "drifts")
        )
        limits = BARRED * np.transpose([~np.isin(places, step.places) for step in steps])
        solution = Solution(
            problem,
            problem.coordinates(self.terms[places]),
            B,
            plain_weights(problem, limits, np.zeros_like(limits)),
            ~np.isin(places, self.kept),
            np.array([step.found.kkt_residual[0] for step in steps]),
            drift,
            ranks=np.array([step.rank for step in steps]),
        )
        return Fits.of(solution, extra=sizes[:, None])

    @once
    def _rows(self) -> Rows | None:
        """With every candidate. None where they are dear to hold, and a sweep will do."""
        problem, coordinates = self.problem, self.problem.coordinates(self.terms)
        if forms_hessians(problem.design, len(coordinates)) and not problem.design.is_small:
            return None
        return problem.design.held_rows(coordinates, problem.train, problem.scaling)

    def _total(self, job: Job) -> tuple[Any, ...]:
        if self._rows is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                return job(self._rows)
        coordinates = self.problem.coordinates(self.terms)
        return self.problem.total_of(job, coordinates, outputs=len(coordinates), least_rows=1000)

    def _refit(self, places: Index, near: _Step | None, ridge: float = 0.0) -> Fit:
        problem, slack = self.problem, slack_of(self.problem)
        start = from_level(problem, 1 + len(places))
        if near is not None and (slack or not near.found.drifts.any()):
            start = self._spread(near.places, near.found.B, places)
            if (end := self._unguarded(places, start, slack or FOLD)) is not None:
                if slack:
                    return Fit(np.arange(1 + len(places)), end, np.zeros(1))
                start = end
        free = np.zeros((len(places), 1))
        weights = plain_weights(
            problem, free, free + ridge * problem.margins.weight / problem.margins.rows
        )
        return from_cold(problem, problem.coordinates(self.terms[places]), weights, start)

    def _unguarded(self, places: Index, B: Matrix, slack: float) -> Matrix | None:
        """Full Newton steps, unless one fails to shrink. The guards cost several times as much."""
        problem, last = self.problem, 2.0
        if problem.loss.robust or problem.lacks_an_outcome or self._rows is None:
            return None
        rows, own = self._rows.among(places + 1), np.arange(len(B))
        while True:
            with np.errstate(over="ignore", invalid="ignore"):
                residual, h = rows.slopes(B.reshape(-1, problem.outputs, 1))
                if last > STALE:
                    hessian = self._steadied(rows.hessian(h[:, :, 0]), own)[0]
                step = solved(hessian, gradient := rows.back(residual).ravel())
                distance = np.sqrt(abs(step @ gradient) / rows.total(h)[0])
            if not distance < last / 2:
                return None
            B = B + step[:, None]
            if distance * max(distance / last, 0.03) < slack:
                return B
            last = distance

    def _spread(self, places: Index, B: Matrix, onto: Index) -> Matrix:
        _, here, there = np.intersect1d(places, onto, True, return_indices=True)
        spread = np.zeros(((1 + len(onto)) * self.problem.outputs, 1))
        spread[self._flat(np.append(0, 1 + there))] = B[self._flat(np.append(0, 1 + here))]
        return spread

    def _flat(self, coordinates: Index) -> Index:
        outputs = self.problem.outputs
        return np.ravel(coordinates[:, None] * outputs + np.arange(outputs))

    def _steadied(self, hessian: Matrix, own: Index, pinned: bool = True) -> tuple[Matrix, float]:
        """With an inverse that is huge, but finite, where the loss is flat; and what made it so."""
        problem, diagonal = self.problem, hessian.diagonal()
        flat = FLAT * diagonal.max() + 1e-250
        added = np.diag(np.where(problem.intercept | (own >= problem.outputs), flat, BARRED))
        # A huge inverse along what all classes share loses digits.
        if problem.loss.coupled and pinned:
            owners = np.arange(len(hessian)) // problem.outputs
            added += (owners[:, None] == owners) * diagonal.mean()
        return hessian + added, flat

    def _score_tests(
        self,
        step: _Step,
        waiting: list[Index],
        gradient: Array,
        crossed: Array,
        squares: Array,
        blocks: list[Matrix],
    ) -> tuple[Vector, Index]:
        active, outputs = np.append(0, 1 + step.places), self.problem.outputs
        hessian = crossed[active].reshape(-1, crossed.shape[2])
        inverse = np.linalg.inv(self._steadied(hessian, self._flat(active))[0])
        statistics, ranks = np.zeros(len(waiting)), np.zeros(len(waiting), int)

        def test(chosen: Index | int, coordinates: Array, own: Array) -> None:
            along = crossed[coordinates].reshape(len(own), own.shape[1], -1)
            through = (along.reshape(-1, len(inverse)) @ inverse).reshape(along.shape)
            values, vectors = np.linalg.eigh(own - through @ along.transpose(0, 2, 1))
            real = values > DEPENDENT * own.max(axis=(1, 2))[:, None]
            parts = np.einsum("gi,gij->gj", gradient[coordinates].reshape(len(own), -1), vectors)
            statistics[chosen], ranks[chosen] = ratio(parts**2 * real, values).sum(1), real.sum(1)

        sizes = np.array([len(group) for group in waiting])
        if len(single := np.flatnonzero(sizes == 1)):
            coordinates = 1 + np.concatenate([waiting[place] for place in single])
            test(single, coordinates, squares[coordinates])
        for place, block in zip(np.flatnonzero(sizes > 1), blocks, strict=True):
            test(np.array([place]), 1 + waiting[place], block[None, outputs:, outputs:])
        return statistics, ranks

    def _p_values(self, statistics: Vector, ranks: Index, pearson: float, step: _Step) -> Vector:
        problem, degrees = self.problem, np.maximum(ranks, 1)
        spare = max(problem.free_rows - step.rank, 1)
        if not self.by_tests:
            return np.ones(len(ranks))
        if not problem.loss.known_dispersion:
            factor, dof = pearson / spare, float(spare)
        else:
            fitted = problem.margins.rows - spare
            B = step.found.B.reshape(-1, problem.outputs, 1)
            coordinates = problem.coordinates(self.terms[step.places])
            factor, dof = dispersion_to_select_by(problem, coordinates, B, fitted)
        scaled = ratio(statistics, factor)
        tails = chdtrc(degrees, scaled) if np.isinf(dof) else fdtrc(degrees, dof, scaled / degrees)
        return np.where(ranks > 0, tails, 1.0)


def _scores(B: Array, active: Index, wide: list[Index], rows: Rows) -> tuple[Any, ...]:
    """The gradient, and of the expected curvature: the active columns, and each group's block."""
    h, pearson = rows.expected(B)
    blocks = (rows.among(group).hessian(h) for group in wide)
    gradient = rows.back(rows.slopes(B)[0])
    return gradient, rows.crossed(h, active), rows.own_blocks(h), pearson, *blocks
