"""A second look at the rows, for what cross-products cannot answer accurately.

Each is taken only if some problem asks for it.

Kept columns are regressed out of rows or a triangle, since cross-products would hide the digits
that this loses.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import vstack

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.design.folds import Folds
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.routes.wide import WideDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import Triangle
from shrinkage.design.summaries.products import triangle_of
from shrinkage.design.summaries.summarise import Summariser
from shrinkage.design.summaries.unions import Unions
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.runtime import memory
from shrinkage.runtime.once import once
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.source import Source

TRIANGLES_A_CELL = 2  # the total, and the next batch's
ROW_COPIES = 6  # as gathered, joined, stored by column and shifted, with their temporaries


@dataclass(frozen=True, eq=False)
class Triangles:
    source: Source
    folds: Folds

    def problem(self, train: Mask, scaling: Scaling, share: float) -> Problem:
        return RowProblem.of_triangle(self._unions.of(train), scaling, share)

    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        triangle = self._unions.of(test)
        runs = (problem.units.coefficients(*run) for run in path.runs())
        return np.concatenate(
            [
                triangle.squared_errors(*run) + of_mean(triangle.margins, problem, *run)
                for run in runs
            ]
        )

    @once
    def _unions(self) -> Unions[Triangle]:
        width = len(self.source.schema.terms)
        memory.require(
            (TRIANGLES_A_CELL * self.folds.cells + 8) * width**2,
            f"The QR factorisation that {width:,} nearly dependent columns need",
            "Drop the columns that others imply, or use ridge with a larger penalty.",
        )
        job = Summariser(triangle_of, self.folds.label, block_numbers=2**19)
        why = "a QR factorisation, because the columns are dependent or nearly so, or fit exactly"
        return Unions(self.source.total(job, why).by_cell)


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Where the levels are too many for triangles, the rows themselves are smaller."""

    source: Source
    folds: Folds
    seed: int

    def problem(self, train: Mask, scaling: Scaling, share: float) -> Problem:
        return self._design.problem(train, scaling)

    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        return self._design.deviance(problem, path, test)

    @once
    def _design(self) -> WideDesign:
        source, label = self.source, self.folds.label
        if source.loaded is not None:
            return WideDesign(source, self.folds, self.seed)
        memory.require(
            ROW_COPIES * source.row_count() * source.schema.row_numbers,
            f"With {len(source.schema.terms):,} terms, kept columns or a nearly exact fit need "
            f"the rows in memory, and all {source.row_count():,}",
            "Keep no columns, use a larger penalty, or merge rare levels.",
        )
        parts = source.total(
            lambda rows: [
                (rows.inputs(), rows.responses, rows.row_weights, rows.position, label(rows))
            ],
            "the rows themselves, because columns are kept, dependent or nearly so, or fit exactly",
        )
        blocks, *others = zip(*parts, strict=True)
        Y, weights, position, cells = map(np.concatenate, others)
        X, rows = vstack(blocks, format="csr"), np.arange(len(Y))
        loaded = replace(source, loaded=Batch(X, Y, weights, source.schema.terms, rows, position))
        return WideDesign(
            loaded, replace(self.folds, label=lambda batch: cells[batch.rows]), self.seed
        )


def mean_shift(margins: Margins, problem: Problem) -> Vector:
    """From where a problem was centred to the means of some rows."""
    return margins.mean_from(problem.margins) if problem.scaling.intercept else margins.mean


def of_mean(margins: Margins, problem: Problem, support: Index, beta: Matrix) -> Matrix:
    """What the mean of these rows' errors adds to their squares about it."""
    shift = mean_shift(margins, problem)
    bias = shift[margins.width :] - np.tensordot(shift[support], beta, 1)
    squares: Matrix = margins.weight * bias**2
    return squares
