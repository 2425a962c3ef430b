"""Names for the kinds of array that the library passes around."""

import ctypes
import sys
from collections.abc import Iterator
from math import prod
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
CACHED_NUMBERS = 2**16  # and a few of this many stay in a core's own cache
CACHE_LINE_BYTES = 64
FEW_COLUMNS = 128  # up to this many, fetching a row costs about as much as its products
FEW_RESPONSES = 8  # up to this many cost little beside the inputs


def is_sparse(matrix: object) -> bool:
    """Asked without importing SciPy, which predicting does not need."""
    return hasattr(matrix, "tocsr")


def spans(length: int, width: int = 1, numbers: int = BLOCK_NUMBERS) -> Iterator[slice]:
    """Cut `length` items of `width` numbers each into runs of at most `numbers` numbers."""
    step = max(1, numbers // max(width, 1))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def column_squares(matrix: Array) -> Array:
    """Sum of squares down the first axis, with no temporary."""
    if not isinstance(matrix, np.ndarray):  # on a device
        return np.asarray((matrix * matrix).sum(axis=0))
    squares: Array = np.einsum("i...,i...->...", matrix, matrix)
    return squares


def column_products(left: Matrix, right: Matrix) -> Vector:
    products: Vector = np.einsum("jl,jl->l", left, right)
    return products


def column_max(matrix: Matrix) -> Vector:
    """NumPy takes a step for each row, so short rows are first joined end to end."""
    (rows, width), joined = matrix.shape, 32
    if rows < 8 * joined or not isinstance(matrix, np.ndarray) or not matrix.flags.c_contiguous:
        return matrix.max(axis=0)  # type: ignore[no-any-return]
    whole = rows - rows % joined
    some = matrix[:whole].reshape(-1, joined * width).max(axis=0).reshape(joined, width)
    return np.asarray(np.concatenate([some, matrix[whole:]]).max(axis=0))


def outer(column: Vector, row: Vector) -> Matrix:
    """By BLAS, which for a short row is several times as quick as `np.outer`."""
    product: Matrix = np.dot(column[:, None], row.reshape(1, -1))
    return product


def ratio(above: Array | float, below: Array | float, otherwise: float = 0.0) -> Array:
    """`above / below`, and `otherwise` where `below` is not positive."""
    result = np.empty(np.broadcast(above, below).shape)
    result.fill(otherwise)
    np.divide(above, below, out=result, where=np.asarray(below) > 0)
    return result


def at_points(along_path: Matrix, points: Index) -> Array:
    """Of (points, 1 or responses), each response's entries. The last axis of `points` is theirs."""
    picked: Array = along_path[points, np.arange(along_path.shape[1])]
    return picked


def submatrix(matrix: Matrix, rows: Index, columns: Index) -> Matrix:
    """In a new array. Whole rows are fetched only a cache's worth at a time."""
    part = np.empty((len(rows), len(columns)))
    for run in spans(len(rows), matrix.shape[1], CACHED_NUMBERS):
        matrix[rows[run]].take(columns, axis=1, out=part[run], mode="clip")  # which needs no buffer
    return part


def floored(eigenvalues: Vector) -> Vector:
    """With none left under the rounding error."""
    return np.maximum(eigenvalues, max(EPSILON * eigenvalues.max(initial=0), sys.float_info.min))


def times_log(values: Array) -> Array:
    """x log x, which is 0 at 0."""
    products: Array = values * np.log(np.where(values > 0, values, 1))
    return products


def thin_product(matrix: Array, few: Array) -> Array:
    """`matrix @ few`. For a few columns, BLAS is twice as fast on slabs too small to repack."""
    slab = 5 * 10**5 // max(few.size, 1) // 8 * 8
    if not (1 < few.shape[1] <= 40 and 0 < slab < len(matrix)):
        return matrix @ few
    product, whole = np.empty((len(matrix), few.shape[1]), few.dtype), len(matrix) // slab * slab
    few = np.ascontiguousarray(few)
    np.matmul(
        matrix[:whole].reshape(-1, slab, len(few)),
        few,
        out=product[:whole].reshape(-1, slab, few.shape[1]),
    )
    np.matmul(matrix[whole:], few, out=product[whole:])
    return product


def aligned_empty(shape: tuple[int, ...], dtype: type) -> Array:
    """Starting on a cache line: a vector that straddled two would take twice as long to load."""
    room = np.empty(prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE_BYTES, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room.data)) % CACHE_LINE_BYTES
    return np.ndarray(shape, dtype, room, start)


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> Array:
    zeros = aligned_empty(shape, dtype)
    zeros.fill(0)
    return zeros


def read_only(array: Array) -> Array:
    """To Numba, read-only and writable arrays are two types, each compiled anew. This is both."""
    view = array.view()
    view.flags.writeable = False
    return view


def expm1(values: Array) -> Array:
    """In float32 it is only rough, and NumPy's plain `exp` is several times as quick."""
    return np.exp(values) - 1 if values.dtype == np.float32 else np.expm1(values)


def log1p(values: Array) -> Array:
    return np.log(1 + values) if values.dtype == np.float32 else np.log1p(values)
