"""Kernels, which run where their rows lie."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import AnyMatrix, Index, Matrix, Vector, spans
from shrinkage.errors import SettingError
from shrinkage.runtime.devices import Device

BY_DISTANCE = ("rbf", "laplacian")
WITH_GAMMA = (*BY_DISTANCE, "polynomial")
KERNELS = (*WITH_GAMMA, "linear", "precomputed")


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str | Callable[[Matrix, Matrix], Matrix]
    gamma: float
    degree: int
    coef0: float

    def between(self, A: AnyMatrix, B: AnyMatrix) -> AnyMatrix:
        """k(a, b) for each row a of A and b of B."""
        if callable(self.name):
            return _called(self.name, np.asarray(A), np.asarray(B))
        if self.name == "linear":
            return A @ B.T
        if self.name == "polynomial":
            return (self.gamma * (A @ B.T) + self.coef0) ** self.degree
        exponents = self.distances(A, B)
        exponents *= -self.gamma
        return np.exp(exponents)

    def distances(self, A: AnyMatrix, B: AnyMatrix) -> AnyMatrix:
        """What γ multiplies: ‖a − b‖₁ for the Laplacian kernel, and otherwise ‖a − b‖²."""
        if self.name == "laplacian":
            return sum(np.abs(A[:, j, None] - B[:, j]) for j in range(A.shape[1]))
        squares = (-2 * A) @ B.T
        squares += (A * A).sum(axis=1)[:, None]
        squares += (B * B).sum(axis=1)
        return squares


def _called(function: Callable[[Matrix, Matrix], Matrix], A: Matrix, B: Matrix) -> Matrix:
    values = np.asarray(function(A, B), np.float64)
    if values.shape != (len(A), len(B)) or not np.isfinite(values).all():
        raise SettingError(
            "A kernel function takes two matrices, of n and of m rows, and must return n × m "
            f"finite numbers. For {len(A)} and {len(B)} rows it returned shape {values.shape}."
        )
    return values


@dataclass(frozen=True, eq=False)
class KernelMap:
    """A row's features: its kernel with each of the anchors."""

    kernel: Kernel
    centre: Vector
    multiplier: Vector
    anchors: Matrix | Index  # centred and scaled rows; of a precomputed kernel, their numbers

    def __call__(self, X: Matrix) -> Matrix:
        if self.kernel.name == "precomputed":
            return X[:, self.anchors]
        device = Device.of(X)
        anchors = device.put(self.anchors)
        features: Matrix = device.zeros((len(X), len(anchors)))
        for span in spans(len(X), len(anchors), device.block(2**17)):
            features[span] = self.kernel.between((X[span] - self.centre) * self.multiplier, anchors)
        return features
