"""How each row moves the figures that are read from a fit, such as its coefficients."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkage.arrays import BLOCK_NUMBERS, CACHED_NUMBERS, Array, Matrix, column_squares
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.losses.base import Loss
from shrinkage.solvers.arguments import slopes_of
from shrinkage.table.encoding.batch import Batch

LEAST_SLACK = 1e-8  # of 1 − leverage: with less, the fit passes through the row
MOST_LEVERAGE = 0.75  # where it is only approximate (Fay and Graubard, 2001)
BLOCK_ROWS = 512  # at least, so that each product is worth reading its matrix for


class RowParts(NamedTuple):
    """Row i moves reading j by effects[i, j]·scores[i]. All but `effects` are of one copy of it."""

    effects: Matrix  # (rows, readings)
    scores: Matrix  # (rows, responses): the weighted residuals
    variances: Matrix  # (rows, 1), like the two below: of the score by the family, at dispersion 1
    slack: Matrix  # 1 − leverage
    copies: Matrix


@dataclass(frozen=True, eq=False)
class Influence:
    """It travels to workers, so it holds no data.

    Attributes:
        matrix: Turns a row's score into its effect on each reading. It is (coordinates, readings)
            where a score is the row times its residual, and otherwise
            (coordinates, outputs, readings, outputs).
        factor: F with F·Fᵀ the inverse information, for leverages; None to take them as 0. It is
            (coordinates, rank), or (coordinates, outputs, rank) where `matrix` has outputs.
        repeats: Whether a weight is a number of copies of its row.
        observed: Whether the information is the observed one, and not the expected.
    """

    loss: Loss
    coordinates: Coordinates
    B: Array
    matrix: Array
    factor: Matrix | None = None
    repeats: bool = False
    observed: bool = False

    @property
    def by_residuals(self) -> bool:
        """Whether it has `parts`."""
        return self.matrix.ndim == 2

    @property
    def shape(self) -> tuple[int, int]:
        """(readings, outputs)."""
        return self.matrix.shape[self.matrix.ndim // 2], self.B.shape[1]

    def blocks(self, batch: Batch, by_output: bool = False) -> list[Batch]:
        """Runs of rows with room for their effects, or for their changes to every output."""
        readings, outputs = self.shape
        each = (readings * outputs if by_output else readings) + outputs
        numbers = min(max(CACHED_NUMBERS, 2 * BLOCK_ROWS * each), BLOCK_NUMBERS)
        return batch.blocks(each, numbers=numbers) if self.loss.additive else [batch]

    def parts(self, block: Batch, by_deviance: bool = False) -> RowParts:
        """With `by_deviance`, a score has the size of its row's deviance residual, and no sign."""
        rows = self.coordinates.rows(self.loss, block)
        scores, h = (each[:, :, 0] for each in rows.slopes(self.B))
        variances = weights = rows.weights[:, 0]
        if not self.loss.quadratic:
            eta = rows.eta(self.B)
            variances = weights * self.loss.information(eta)[:, :, 0]
            if by_deviance:
                scores = np.sqrt(weights * variances * self.loss.value(eta, rows.y)[:, 0].clip(0))
        copies = slack = np.ones_like(weights)
        if self.repeats:
            copies, variances, scores = weights, variances / weights, scores / weights
        if self.factor is not None:
            curvatures = weights * h if self.observed else variances
            slack = 1 - curvatures * column_squares(rows.times(self.factor).T)[:, None]
        return RowParts(rows.times(self.matrix), scores, variances, slack.clip(LEAST_SLACK), copies)

    def changes(self, block: Batch) -> Array:
        """(rows, readings, outputs): what each row adds to each reading, without `parts`."""
        rows = self.coordinates.rows(self.loss, block)
        scores = rows.scores(self.B)
        if self.loss.has_levels:  # they follow the coordinates, but for the first
            scores = np.hstack([scores, slopes_of(rows, self.B).scores[:, 1:, None]])
        changes = np.tensordot(scores, self.matrix, 2)
        if self.factor is not None:
            curvatures, outputs = rows.amounts(rows.slopes(self.B)[1])[:, :, 0], self.shape[1]
            leverages = (curvatures * (rows.times(self.factor) ** 2).sum(axis=2)).sum(axis=1)
            if self.loss.coupled:  # from the diagonal's sum to the mean of the free outputs
                leverages *= outputs / (outputs - 1) ** 2
            changes /= 1 - leverages.clip(max=MOST_LEVERAGE)[:, None, None]
        return changes
