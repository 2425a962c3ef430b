"""One method on one grid, and what is learnt by trying it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design, residuals
from shrinkage.design.scaling import Scaling
from shrinkage.errors import ShrinkageWarning
from shrinkage.methods.base import Fits, Method
from shrinkage.model.coefficients import Coefficients
from shrinkage.runtime.once import once
from shrinkage.table.batch import Batch
from shrinkage.tuning.measuring import total_by

ErrorsAt = Callable[[Index], Matrix]  # each response's point → (sampled rows, responses)


@dataclass(frozen=True, eq=False)
class Trial:
    method: Method
    design: Design
    scaling: Scaling
    grid: Array
    metric: str | None = None  # None for the loss itself

    @once
    def whole(self) -> Problem:
        return self.design.whole(self.scaling)

    def fit(self) -> tuple[Fits, Matrix]:
        """The path on all the rows, and its deviance. It is fitted once."""
        return self._fit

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

    def residuals(self, rows: Batch, points: Index) -> Matrix:
        whole, loss = self.whole, self.design.source.target.loss
        return residuals(rows, loss, whole.units, whole.features, self.fits.coefficients, points)

    def exact_df(self, points: Index) -> Vector:
        """Of the one response of a loss that is not quadratic, whose `df` may be interpolated."""
        assert self.fits.solution is not None
        return self.fits.solution.df(points) + self.whole.kept_rank

    def held_out(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        """(points, responses): the metric on the test cells, times their weight."""
        if self.metric is None:
            return self.design.deviance(problem, path, test)
        return total_by(self.metric, self.design, problem, path, test)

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
    by_split: Array | None = None  # (splits, points, responses): each test set's mean error
    cautions: tuple[ShrinkageWarning, ...] = ()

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


def standard_error(values: Array) -> Array:
    """Of the mean down the first axis."""
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    return np.asarray(np.std(values, axis=0, ddof=1) / np.sqrt(len(values)))
