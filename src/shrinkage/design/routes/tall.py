"""Tall data: read once into a summary for each cell, on which all the tuning then runs."""

from functools import partial
from typing import Generic, TypeVar

import numpy as np

from shrinkage.arrays import Mask, Matrix, column_squares
from shrinkage.design.folds import Folds
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.gram import GramProblem
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.precise import SparseRows, Triangles, mean_shift, of_mean
from shrinkage.design.sample import Sample
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.levels import LevelMoments
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import MOST_CONDITION, Moments
from shrinkage.design.summaries.narrow import narrow_moments
from shrinkage.design.summaries.products import moments_of
from shrinkage.design.summaries.summarise import Summaries, Summariser
from shrinkage.design.summaries.unions import Unions
from shrinkage.model.parts.coefficients import Coefficients, Filtered
from shrinkage.runtime.devices import Device
from shrinkage.runtime.threads import WORTH_A_POOL
from shrinkage.table.source import Source

Summed = TypeVar("Summed", Moments, LevelMoments)


def summariser(source: Source, folds: Folds, seed: int) -> Summariser[Moments]:
    draw = partial(Sample.drawn, seed=seed, copy=source.loaded is None)
    return Summariser(moments_of, folds.label, draw, of_few_columns=narrow_moments)


class SummarisedDesign(Design, Generic[Summed]):
    def __init__(
        self,
        source: Source,
        folds: Folds,
        summaries: Summaries[Summed],
        precise: Triangles | SparseRows,
    ) -> None:
        rows, weights = np.zeros(folds.cells, int), np.zeros(folds.cells)
        for cell, moments in summaries.by_cell.items():
            rows[cell], weights[cell] = moments.margins.rows, moments.margins.weight
        margins, _ = Margins.merged([part.margins for part in summaries.by_cell.values()])
        assert summaries.sample is not None
        super().__init__(source, folds, margins, rows, weights, summaries.sample)
        self._moments: Unions[Summed] = Unions(summaries.by_cell)
        self._precise = precise

    def _rss(self, moments: Summed, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        found = []
        for run in path.runs():
            support, beta = problem.units.coefficients(*run)
            rss, size = moments.squared_errors(support, beta)
            found.append(rss + of_mean(moments.margins, problem, support, beta))
            if np.any(found[-1] * MOST_CONDITION < size):
                return self._precise.deviance(problem, path, test)
        return np.concatenate(found)


class TallDesign(SummarisedDesign[Moments]):
    def __init__(
        self, source: Source, folds: Folds, seed: int, summaries: Summaries[Moments] | None = None
    ) -> None:
        summaries = summaries or source.total(summariser(source, folds, seed))
        super().__init__(source, folds, summaries, Triangles(source, folds))
        self._seed = seed

    @property
    def work(self) -> float:
        """Up to about 125 terms a fit is nearly all Python, so threads would queue for its lock."""
        work = float(self.margins.width**2 * len(self.margins.anchor))
        return work if work > WORTH_A_POOL else min(work, WORTH_A_POOL / 20)

    def problem(self, train: Mask, scaling: Scaling) -> Problem:
        moments = self._moments.of(train)
        share = self.share(moments.margins)
        precise = partial(self._precise.problem, train, scaling, share)
        if not scaling.kept.any():
            return GramProblem(moments, scaling, share, precise, self.source.device)
        # Regressing columns out of cross-products would hide the digits that it loses.
        triangle = moments.factored()
        return RowProblem.of_triangle(triangle, scaling, share) if triangle else precise()

    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        moments = self._moments.of(test)
        if isinstance(path, Filtered) and path.shape[2] > 1 and problem.units.kept is None:
            rss, size = self._rss_in_directions(moments, problem, path)
            if np.all(rss * MOST_CONDITION >= size):
                return rss
        return self._rss(moments, problem, path, test)

    def refolded(self, folds: Folds) -> Design:
        job = summariser(self.source, folds, self._seed)
        summaries = self.source.total(job, "refits without rows of high leverage")
        return TallDesign(self.source, folds, self._seed, summaries)

    def _rss_in_directions(
        self, moments: Moments, problem: Problem, path: Filtered
    ) -> tuple[Matrix, Matrix]:
        """For many responses, where forming every β would cost far more. Also what cancelled."""
        margins, put = moments.margins, self.source.device.put
        shift = mean_shift(margins, problem)
        basis = np.zeros((margins.width, len(path.loadings)))
        basis[path.support] = problem.units.directions(path.support, np.asarray(path.basis))[1]
        inputs, responses = np.split(np.sqrt(margins.weight) * shift, [margins.width])
        form = np.asarray(basis.T @ (put(moments.gram + np.outer(inputs, inputs)) @ basis))
        cross = moments.cross
        linear = basis.T @ (cross + inputs[:, None] * Device.of(cross).put(responses))
        total = margins.squares[margins.width :] + responses**2
        reach = column_squares(basis * np.sqrt(margins.squares[: margins.width, None]))
        loosest = path.gains(np.array([[path.shape[1] - 1]]))[:, 0] * path.loadings
        return total + path.quadratic(form, linear), total + np.asarray(reach @ loosest**2)
