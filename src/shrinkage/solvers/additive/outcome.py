"""The target of an additive model, and its loss as a function of η, which is (outputs, rows)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Matrix, Vector, ratio
from shrinkage.design.sweeps.risk_sets import Hazards, RiskSets, deviances
from shrinkage.losses.base import Loss
from shrinkage.model.prediction.outcomes import null_fit
from shrinkage.runtime.once import once


@dataclass(frozen=True, eq=False)
class Outcome:
    loss: Loss
    Y: Matrix  # (rows, outputs)
    weights: Vector  # 0 for a row that is only to be predicted
    offset: Vector
    sets: RiskSets | None = None  # for Cox's loss

    def start(self) -> Matrix:
        """An η from which to find the loss's own argument."""
        return self.loss.guess(self.Y[self.weights > 0, 0]) + self.offset[None]

    def null(self) -> Matrix:
        """η of the fit with no inputs."""
        if self.sets is not None:
            return self.offset[None].copy()
        rows = self.weights > 0
        Y, weights, offset = self.Y[rows], self.weights[rows], self.offset[rows]
        level = null_fit(self.loss, None, Y, weights, offset)[0] - offset[0]
        return np.asarray(level[:, None] + self.offset)

    def settled(self, eta: Matrix) -> Self:
        rows = self.weights > 0
        loss = self.loss.settled(eta[0, rows], self.Y[rows, 0], self.weights[rows])
        return replace(self, loss=loss)

    def deviance(self, eta: Matrix) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            if self.sets is not None:
                return float(deviances([self.sets], eta.T)[0, 0])
            return float(self.weights @ self.loss.value(eta.T, self.Y).sum(axis=1))

    def slopes(self, eta: Matrix) -> tuple[Matrix, Matrix]:
        """Each row's weighted residual and curvature. Cox's is bounded by Poisson's."""
        if self.sets is not None:
            expected = Hazards(self.sets, eta.T).expected.T
            return self.sets.events.T - expected, expected
        residual, curvature = self.loss.derivatives(eta.T, self.Y)
        return np.multiply(residual.T, self.weights, order="C"), curvature.T * self.weights

    def times(self, curvature: Matrix, change: Matrix) -> Matrix:
        """Half the Hessian in η, times a change in η."""
        product = curvature * change
        if self.loss.coupled:
            product -= curvature * ratio(product.sum(axis=0), self.weights)
        return product

    def diagonal(self, curvature: Matrix) -> Matrix:
        return curvature * (1 - ratio(curvature, self.weights)) if self.loss.coupled else curvature

    def dispersion(self, residual: Matrix, curvature: Matrix, df: float) -> float:
        """The variance of a gradient over its curvature. So the weights' own scale is no matter."""
        if self.is_binary:
            return float(ratio((curvature @ self.weights).sum(), curvature.sum(), 1.0))
        rows = np.count_nonzero(self.weights)
        squares = np.vdot(residual, residual) * rows / max(rows - df, rows / 10)
        return float(ratio(squares, curvature.sum(), 1.0))

    @once
    def is_binary(self) -> bool:
        """Then the mean tells the variance, and a close fit's residuals would understate it."""
        labelled = self.loss.classes is not None and bool(np.all(self.Y == self.Y.round()))
        return labelled or self.sets is not None
