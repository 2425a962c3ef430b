"""Tall data: read once into a summary for each cell, on which all the tuning then runs."""

from dataclasses import dataclass
from functools import partial
from math import isqrt
from typing import Generic

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, column_squares
from shrinkage.design.folds import Folds
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.gram import GramProblem
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.routes.base import Design
from shrinkage.design.sample import Sample
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import MOST_CONDITION, Moments, Triangle
from shrinkage.design.summaries.narrow import narrow_moments
from shrinkage.design.summaries.products import moments_of, triangle_of
from shrinkage.design.summaries.summarise import Kind, Summaries, Summariser
from shrinkage.model.coefficients import Coefficients, Filtered
from shrinkage.runtime.devices import Device
from shrinkage.runtime.once import once
from shrinkage.table.source import Source


@dataclass(frozen=True, eq=False)
class _Bundle(Generic[Kind]):
    cells: Index
    parts: list[Kind]

    @once
    def whole(self) -> Kind:
        return _merged(self.parts)

    def of(self, cells: Mask) -> list[Kind]:
        chosen = np.flatnonzero(cells[self.cells])
        return [self.whole] if len(chosen) == len(self.parts) else [self.parts[i] for i in chosen]


class _Unions(Generic[Kind]):
    """Summaries of any set of cells, from about 2√K pieces: whole bundles, and single cells."""

    def __init__(self, by_cell: dict[int, Kind]) -> None:
        runs = np.array_split(sorted(by_cell), isqrt(len(by_cell)))
        self._bundles: list[_Bundle[Kind]] = [
            _Bundle(run, [by_cell[cell] for cell in run]) for run in runs
        ]

    def of(self, cells: Mask) -> Kind:
        return _merged([part for bundle in self._bundles for part in bundle.of(cells)])


def _merged(parts: list[Kind]) -> Kind:
    return type(parts[0]).merged(parts)


@dataclass(frozen=True, eq=False)
class _Triangles:
    """Read only if some problem asks for them."""

    source: Source
    folds: Folds

    @once
    def unions(self) -> _Unions[Triangle]:
        job = Summariser(triangle_of, self.folds.label, block_numbers=2**19)
        why = "a QR factorisation, because the columns are dependent or nearly so, or fit exactly"
        return _Unions(self.source.total(job, why).by_cell)

    def problem(self, train: Mask, scaling: Scaling, share: float) -> Problem:
        return RowProblem.of_triangle(self.unions.of(train), scaling, share)


def summariser(source: Source, folds: Folds, seed: int) -> Summariser[Moments]:
    draw = partial(Sample.drawn, seed=seed, copy=source.loaded is None)
    return Summariser(moments_of, folds.label, draw, of_few_columns=narrow_moments)


class TallDesign(Design):
    def __init__(
        self, source: Source, folds: Folds, seed: int, summaries: Summaries[Moments] | None = None
    ) -> None:
        summaries = summaries or source.total(summariser(source, folds, seed))
        rows, weights = np.zeros(folds.cells, int), np.zeros(folds.cells)
        for cell, moments in summaries.by_cell.items():
            rows[cell], weights[cell] = moments.margins.rows, moments.margins.weight
        margins, _ = Margins.merged([part.margins for part in summaries.by_cell.values()])
        assert summaries.sample is not None
        super().__init__(source, folds, margins, rows, weights, summaries.sample)
        self._seed, self._device = seed, Device.of(source.loaded and source.loaded.X)
        self._moments = _Unions(summaries.by_cell)
        self._triangles = _Triangles(source, folds)

    @property
    def work(self) -> float:
        return float(self.margins.width**2 * len(self.margins.anchor))

    def problem(self, train: Mask, scaling: Scaling) -> Problem:
        moments = self._moments.of(train)
        share = self.share(moments.margins)
        precise = partial(self._triangles.problem, train, scaling, share)
        if not scaling.kept.any():
            return GramProblem(moments, scaling, share, precise, self._device)
        # Regressing columns out of cross-products would hide the digits that it loses.
        triangle = moments.factored()
        return RowProblem.of_triangle(triangle, scaling, share) if triangle else precise()

    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        moments = self._moments.of(test)
        margins = moments.margins
        shift = margins.mean_from(problem.margins) if problem.scaling.intercept else margins.mean
        if isinstance(path, Filtered) and path.shape[2] > 1 and problem.units.kept is None:
            rss, size = self._rss_in_directions(moments, shift, problem, path)
            if np.all(rss * MOST_CONDITION >= size):
                return rss

        def of_run(support: Index, beta: Array) -> Matrix:
            bias = shift[margins.width :] - np.tensordot(shift[support], beta, 1)
            of_mean = margins.weight * bias**2
            rss, size = moments.squared_errors(support, beta)
            if np.any((rss + of_mean) * MOST_CONDITION < size):
                rss = self._triangles.unions.of(test).squared_errors(support, beta)
            whole: Matrix = rss + of_mean
            return whole

        return np.concatenate([of_run(*problem.units.coefficients(*run)) for run in path.runs()])

    def refolded(self, folds: Folds) -> Design:
        job = summariser(self.source, folds, self._seed)
        summaries = self.source.total(job, "refits without rows of high leverage")
        return TallDesign(self.source, folds, self._seed, summaries)

    def _rss_in_directions(
        self, moments: Moments, shift: Array, problem: Problem, path: Filtered
    ) -> tuple[Matrix, Matrix]:
        """For many responses, where forming every β would cost far more. Also what cancelled."""
        margins, product = moments.margins, self._device.product
        basis = np.zeros((margins.width, len(path.loadings)))
        basis[path.support] = problem.units.directions(path.support, np.asarray(path.basis))[1]
        inputs, responses = np.split(np.sqrt(margins.weight) * shift, [margins.width])
        form = product(basis.T, product(moments.gram + np.outer(inputs, inputs), basis))
        linear = product(basis.T, moments.cross + np.outer(inputs, responses))
        total = margins.squares[margins.width :] + responses**2
        reach = column_squares(basis * np.sqrt(margins.squares[: margins.width, None]))
        loosest = path.gains(np.array([[path.shape[1] - 1]]))[:, 0] * path.loadings
        return total + path.quadratic(form, linear, self._device), total + reach @ loosest**2
