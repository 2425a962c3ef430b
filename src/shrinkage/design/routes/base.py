"""The data as tuning sees it: cells of rows, to train on or to test on."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from math import prod

import numpy as np

from shrinkage.arrays import (
    BLOCK_NUMBERS,
    CACHED_NUMBERS,
    Array,
    Index,
    Mask,
    Matrix,
    Vector,
    is_sparse,
)
from shrinkage.design.folds import Folds, Split, too_many_folds
from shrinkage.design.problems.base import DECOMPOSING, LARGE_RANK, Problem
from shrinkage.design.sample import Sample
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.errors import counted
from shrinkage.losses.base import Loss
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.model.parts.kernels import KernelMap
from shrinkage.model.parts.units import Units
from shrinkage.runtime import memory
from shrinkage.runtime.threads import parallel_map
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.source import Source

PATH_NUMBERS = 400  # for each term: a hundred points, with their gradients and copies


class Design(ABC):
    rereads = False  # each fit reads the source again, so fits had better share their passes

    def __init__(
        self,
        source: Source,
        folds: Folds,
        margins: Margins,
        rows: Index,
        weights: Vector,
        sample: Sample,
    ) -> None:
        self.source, self.folds, self.sample = source, folds, sample
        self.margins = margins  # of all the rows
        self.rows, self.weights = rows, weights  # of each cell
        self.everything: Mask = weights > 0
        self._problems: dict[tuple[bytes, Scaling], Problem] = {}
        if margins.rows < folds.least_rows:
            raise too_many_folds(folds.least_rows, margins.rows, "row")
        each = 5 * len(sample.cells) + (4 + 3 * min(folds.cells, 15)) * margins.width
        require_room_for_responses(each, sample.batch.Y.shape[1])

    @property
    def responses(self) -> int:
        """Those that are tuned apart. The classes of one y are not."""
        return len(self.margins.anchor) - self.margins.width

    @property
    @abstractmethod
    def work(self) -> float:
        """Roughly the operations that fitting one training set takes."""

    @property
    def room(self) -> float:
        """Roughly the most numbers that fitting one training set holds at once."""
        width, order = self.margins.width, min(self.margins.width, self.margins.rows)
        if is_sparse(self.sample.batch.X):
            order = min(order, 2 * LARGE_RANK)  # beyond that, methods work from products
        return float(DECOMPOSING * order**2 + width * (PATH_NUMBERS + 6 * self.responses))

    def splits(self) -> Iterator[Split]:
        """Those of the folds' splits that have weight on both sides."""
        filled = self.everything
        for train, test in self.folds.splits():
            if (train & filled).any() and (test & filled).any():
                yield Split(train & filled, test & filled)

    def whole(self, scaling: Scaling) -> Problem:
        """The problem of all the rows, made once."""
        return self.remembered(self.everything, scaling)

    def remembered(self, train: Mask, scaling: Scaling, keep: bool = True) -> Problem:
        """The problem of a training set, made once and kept with whatever it has cached."""
        key = train.tobytes(), scaling
        if key not in self._problems:
            if not keep:
                return self.problem(train, scaling)
            self._problems.setdefault(key, self.problem(train, scaling))
        return self._problems[key]

    def _with_rows(self, problem: Problem, train: Mask) -> Problem:
        """So that a solver may work on the rows, if they are in memory."""
        if self.source.loaded is not None:
            problem.train, problem.design_of_rows = train, weakref.ref(self)
        return problem

    def forget_problems(self) -> None:
        self._problems.clear()

    def share(self, margins: Margins) -> float:
        return 1.0 if margins.rows == self.margins.rows else margins.weight / self.margins.weight

    @abstractmethod
    def problem(self, train: Mask, scaling: Scaling) -> Problem: ...

    @abstractmethod
    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        """(points, responses): Σwℓ over the test cells, of a path fitted to `problem`."""

    def held_out_errors(self, problem: Problem, path: Coefficients, rows: Batch) -> Array:
        """y − ŷ as (rows, points, responses), for rows of the sample that `problem` lacks."""

        def at(support: Index, theta: Array) -> Array:
            blocks = errors(rows, problem.units, problem.features, support, theta)
            found = (np.asarray(block) for _, block in blocks)
            return np.concatenate([np.empty((0, *theta.shape[1:])), *found])

        return np.hstack([at(*path.device_at(run)) for run in path.cut()])

    @abstractmethod
    def refolded(self, folds: Folds) -> "Design":
        """The same rows in other cells."""


def require_room_for_responses(each: int, responses: int) -> None:
    memory.require(
        each * responses,
        f"The coefficients and errors of {counted(responses, 'response')}",
        "Fit fewer responses at a time." if responses > 1 else "Use fewer rows or columns.",
    )


def errors(
    batch: Batch, units: Units, features: KernelMap | None, support: Index, theta: Array
) -> Iterator[tuple[Batch, Array]]:
    """Blocks of the rows, each with y − ŷ of shape (rows, points, responses), on the device."""
    support, beta = units.coefficients(support, theta)
    numbers = BLOCK_NUMBERS if is_sparse(batch.X) else max(CACHED_NUMBERS, 2 * beta.size)
    for block in batch.blocks(prod(beta.shape[1:]), len(support), numbers):
        X = features(block.device_dense())[:, support] if features else block.device_inputs(support)
        yield block, block.device_responses[:, None, :] - units.predictions(X, support, beta)


def residuals(
    batch: Batch,
    loss: Loss,
    units: Units,
    features: KernelMap | None,
    path: Coefficients,
    points: Index,
) -> Matrix:
    """y less its fitted mean, (rows, outputs), at each response's point."""
    support, theta = path.device_at(points[None])
    found = [np.empty((0, theta.shape[2]))]
    for block, error in errors(batch, units, features, support, theta):
        error = np.asarray(error)
        error -= path.levels_at(points[None])
        if not loss.quadratic:
            eta = block.responses - error[:, 0]
            eta += 0 if block.offset is None else block.offset[block.rows, None]
            error = block.responses[:, None] - loss.mean(eta)[:, None]
        found.append(error[:, 0])
    return np.concatenate(found)


def swept(units: Units, path: Coefficients) -> tuple[Coordinates, Array]:
    """A whole path as lanes, for a pass over the rows."""
    points = np.arange(path.shape[1])[:, None]
    support, beta = units.coefficients(*path.at(points))
    levels = np.broadcast_to(units.response_centre + path.levels_at(points), beta.shape[1:])
    B = np.concatenate([levels[None], beta]).transpose(0, 2, 1)
    return Coordinates(support, units.centre[support], np.ones(len(support))), B


def rss_of_rows(batch: Batch, problem: Problem, path: Coefficients) -> Matrix:
    def of_run(support: Index, theta: Array) -> Matrix:
        blocks = errors(batch, problem.units, problem.features, support, theta)
        rss: Matrix = np.sum(
            [np.asarray(np.tensordot(block.row_weights, e**2, 1)) for block, e in blocks], axis=0
        )
        return rss

    terms, points, responses = path.shape
    work = float(len(batch) * terms * points * responses)
    runs = parallel_map(lambda run: of_run(*path.device_at(run)), path.cut(), work / 8)
    return np.concatenate(runs)
