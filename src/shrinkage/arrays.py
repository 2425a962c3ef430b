"""Names for the kinds of array that the library passes around."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Vector: TypeAlias = NDArray[Any]  # float64, one axis
Matrix: TypeAlias = NDArray[Any]  # float64, two axes
Index: TypeAlias = NDArray[Any]  # integers
Mask: TypeAlias = NDArray[Any]  # booleans
AnyMatrix: TypeAlias = Any  # NumPy's, SciPy's sparse kind, or one on a device

EPSILON = float(np.finfo(np.float64).eps)
BLOCK_NUMBERS = 2**20  # a temporary of this many numbers is 8 MB


def is_sparse(matrix: object) -> bool:
    """Asked without importing SciPy, which predicting does not need."""
    return hasattr(matrix, "tocsr")


def spans(length: int, width: int = 1, numbers: int = BLOCK_NUMBERS) -> Iterator[slice]:
    """Cut `length` items of `width` numbers each into runs of at most `numbers` numbers."""
    step = max(1, numbers // max(width, 1))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def column_squares(matrix: Array) -> Array:
    """Sum of squares down the first axis, with no temporary."""
    squares: Array = np.einsum("i...,i...->...", matrix, matrix)
    return squares


def ratio(above: Array | float, below: Array | float, otherwise: float = 0.0) -> Array:
    """`above / below`, and `otherwise` where `below` is not positive."""
    result = np.full(np.broadcast(above, below).shape, otherwise)
    np.divide(above, below, out=result, where=np.asarray(below) > 0)
    return result
