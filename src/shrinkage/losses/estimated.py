"""Losses with arguments of their own that are found by maximum likelihood, beside β."""

from abc import abstractmethod
from typing import NamedTuple, Self

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.losses.base import Loss

ROUNDS = 3  # of Newton's method, at one η


class Slopes(NamedTuple):
    """Of −log likelihood, with its weights, in the arguments."""

    scores: Matrix  # (rows, arguments): minus the gradient
    cross: Matrix  # (rows, arguments): the second derivative in η and in each
    hessian: Matrix


class Estimated(Loss):
    """In each method here, η, y and the weights are vectors."""

    known_dispersion = True

    @abstractmethod
    def begun(self, y: Vector, weights: Vector, classes: int) -> Self:
        """With arguments to set out from."""

    @abstractmethod
    def slopes(self, eta: Vector, y: Vector, weights: Vector) -> Slopes: ...

    @abstractmethod
    def moved(self, step: Vector) -> Self:
        """By Newton's step, or by as much of it as is safe."""

    def settled(self, eta: Vector, y: Vector, weights: Vector) -> Self:
        loss = self if self.is_settled else self.begun(y, weights, int(y.max()) + 1)
        for _ in range(ROUNDS):
            scores, _, hessian = loss.slopes(eta, y, weights)
            loss = loss.moved(np.linalg.lstsq(hessian, scores.sum(axis=0))[0])
        return loss
