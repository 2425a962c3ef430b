"""One method on one grid, and what is learnt by trying it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design, residuals
from shrinkage.design.scaling import Scaling
from shrinkage.errors import ShrinkageWarning
from shrinkage.methods.base import Fits, Method
from shrinkage.runtime.once import once
from shrinkage.table.encoding.batch import Batch
from shrinkage.tuning.measuring import Totals, held_out_totals

ErrorsAt = Callable[[Index], Matrix]  # each response's point → (sampled rows, responses)


@dataclass(frozen=True, eq=False)
class Trial:
    method: Method
    design: Design
    scaling: Scaling
    grid: Array
    metric: str | None = None  # None for the loss itself
    remembers: bool = False  # training sets are kept for the next method

    @once
    def whole(self) -> Problem:
        return self.design.whole(self.scaling)

    def on(self, grid: Array) -> Self:
        return replace(self, grid=grid)

    def fit(self) -> None:
        """The path on all the rows, and its deviance. It is fitted once."""
        self._fit  # noqa: B018

    @property
    def fits(self) -> Fits:
        return self._fit[0]

    @property
    def deviance(self) -> Matrix:
        return self._fit[1]

    @once
    def df(self) -> Matrix:
        df: Matrix = self.fits.df() + np.full(self.deviance.shape, float(self.whole.kept_rank))
        return df

    @once
    def _fit(self) -> tuple[Fits, Matrix]:
        fits = self.method.path(self.whole, self.grid)
        if fits.rss is not None:
            return fits, np.maximum(fits.rss(), 0)
        return fits, self.design.deviance(self.whole, fits.coefficients, self.design.everything)

    def first(self, count: int) -> "Trial":
        """On the first points of the grid. Newton's fits there are kept."""
        if count >= len(self.grid):
            return self
        shorter, points = self.on(self.grid[:count]), np.arange(count)
        if self.fits.solution is not None:
            vars(shorter)["_fit"] = self.fits.among(points), self.deviance[:count]
        return shorter

    def residuals(self, rows: Batch, points: Index) -> Matrix:
        whole, loss = self.whole, self.design.source.target.loss
        return residuals(rows, loss, whole.units, whole.features, self.fits.coefficients, points)

    def exact_df(self, points: Index) -> Vector:
        """Of the one response of a loss that is not quadratic, whose `df` may be interpolated."""
        assert self.fits.solution is not None
        return self.fits.solution.df(points) + self.whole.kept_rank

    def held_out(self, problem: Problem, fits: Fits, test: Mask) -> Totals | None:
        """Infinite where a fit failed. None if the test cells have no pair of rows to rank."""
        totals = held_out_totals(self.metric, self.design, problem, fits.coefficients, test)
        return totals and Totals(*(unless_failed(each, fits) for each in totals))

    @property
    def rereads(self) -> bool:
        """Whether each training set needs passes of its own, which several had better share."""
        return self.design.rereads or (bool(self.metric) and self.design.source.loaded is None)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Each array is (points, responses)."""

    risk: Matrix
    stderr: Matrix
    errors_at: ErrorsAt | None  # held-out errors of the design's sample; NaN if never held out
    by_split: Array | None = None  # (splits, points, responses): mean errors, NaN if there is none
    cautions: tuple[ShrinkageWarning, ...] = ()

    @staticmethod
    def side_by_side(each: Sequence["Estimate"]) -> "Estimate":
        """From one for each response, on the same folds."""
        risk, stderr, by_split = (
            np.concatenate([getattr(own, name) for own in each], axis=-1)
            for name in ("risk", "stderr", "by_split")
        )
        errors = [own.errors_at for own in each if own.errors_at]

        def errors_at(points: Index) -> Matrix:
            return np.hstack([own(points[[place]]) for place, own in enumerate(errors)])

        cautions = next((own.cautions for own in each if own.cautions), ())
        return Estimate(risk, stderr, errors_at, by_split, cautions)

    def first(self, count: int) -> "Estimate":
        by_split = None if self.by_split is None else self.by_split[:, :count]
        return replace(self, risk=self.risk[:count], stderr=self.stderr[:count], by_split=by_split)

    def raised(self, by: Vector) -> "Estimate":
        by_split = None if self.by_split is None else self.by_split + by
        return replace(self, risk=self.risk + by, by_split=by_split)

    def followed_by(self, later: "Estimate") -> "Estimate":
        """With that of further points, from the same folds."""
        assert self.by_split is not None
        assert later.by_split is not None

        def errors_at(points: Index) -> Matrix:
            assert self.errors_at is not None
            assert later.errors_at is not None
            last = len(self.risk) - 1
            earlier = self.errors_at(np.minimum(points, last))
            if points.max() <= last:
                return earlier
            return np.where(points <= last, earlier, later.errors_at((points - last - 1).clip(0)))

        return Estimate(
            np.vstack([self.risk, later.risk]),
            np.vstack([self.stderr, later.stderr]),
            errors_at,
            np.hstack([self.by_split, later.by_split]),
            self.cautions or later.cautions,
        )


def unless_failed(risk: Matrix, fits: Fits) -> Matrix:
    """Infinite where the fit or its loss overflowed, so that no rule can choose that point."""
    return np.where(fits.failed[:, None] | np.isnan(risk), np.inf, risk)


def cautions_of(fits: Fits) -> tuple[ShrinkageWarning, ...]:
    """A fold's fit that failed is no candidate, so it needs none."""
    sound = np.flatnonzero(~fits.failed)
    return (fits.among(sound) if 0 < len(sound) < len(fits.failed) else fits).cautions


def over_folds(totals: Sequence[Totals | None], weights: Vector) -> Estimate | None:
    """From those test sets that could be judged, if any could."""
    if not (found := [each for each in totals if each]):
        return None
    judged = np.array([each is not None for each in totals])
    every, ordinary = (np.array(part) for part in zip(*found, strict=True))
    weights, by_split = (
        weights[judged, None, None],
        np.full((len(totals), *every.shape[1:]), np.nan),
    )
    by_split[judged] = every / weights
    with np.errstate(over="ignore", invalid="ignore"):
        risk, stderr = every.sum(axis=0) / weights.sum(), standard_error(ordinary / weights)
    return Estimate(risk, stderr, None, by_split)


def standard_error(values: Array) -> Array:
    """Of the mean down the first axis."""
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    return np.asarray(np.std(values, axis=0, ddof=1) / np.sqrt(len(values)))
