"""What a loss must supply."""

from abc import ABC, abstractmethod
from typing import ClassVar

from shrinkage.arrays import Array


class Loss(ABC):
    """A unit deviance ℓ(y, η). Subclasses are frozen dataclasses whose fields are its arguments."""

    quadratic: ClassVar[bool] = False  # then summaries of the rows are all that a fit needs

    @abstractmethod
    def value(self, eta: Array, y: Array) -> Array:
        """ℓ of each row."""
