"""What a penalty must supply."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from shrinkage.arrays import Array, Matrix, Vector


class Penalty(ABC):
    """A function of θ and λ. Subclasses are frozen dataclasses whose fields are its arguments.

    In each method θ is (terms, fits), `lams` has one λ a fit, and `weights` one entry a term: the
    root of its penalty factor, since θ's scale holds the other root.
    """

    selects: ClassVar[bool]  # it has a corner at 0, so some θ are exactly 0
    positive: bool = False  # no θ may be below 0

    def on(self, share: float) -> Self:
        """For a training set with this share of all the weight."""
        return self

    @abstractmethod
    def size(self, theta: Matrix, weights: Vector) -> Vector:
        """What λ multiplies, and a bound limits."""

    @abstractmethod
    def ridge(self, lams: Vector) -> Vector:
        """What multiplies ‖θ‖²."""

    def value(self, theta: Matrix, lams: Vector, weights: Vector) -> Vector:
        value: Vector = lams * self.size(theta, weights)
        return value

    @abstractmethod
    def violation(self, theta: Matrix, gradient: Matrix, lams: Vector, weights: Vector) -> Array:
        """How far each term is from its optimality condition; not above 0 at the answer.

        `gradient` is −½ that of the loss: Zᵀ(y − Zθ) under squared error.
        """
