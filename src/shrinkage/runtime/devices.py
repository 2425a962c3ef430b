"""Where an array lies, and moving float64 arrays there and back through the array API."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Matrix


def is_on_device(array: object) -> bool:
    """True of CuPy, PyTorch and other array-API arrays, and not of NumPy's or a frame's."""
    return hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)


def to_host(array: Any) -> Array:
    if not is_on_device(array):
        return np.asarray(array)
    if hasattr(array, "detach"):  # PyTorch exports no tensor that records gradients
        array = array.detach()
    return np.from_dlpack(array, device="cpu")


@dataclass(frozen=True)
class Device:
    """An array-API namespace and one of its devices. The default is NumPy on the host."""

    xp: Any = np
    place: Any = None

    @staticmethod
    def of(array: object) -> "Device":
        if not is_on_device(array):
            return HOST
        from array_api_compat import array_namespace, device

        return Device(array_namespace(array), device(array))

    def put(self, array: Array) -> AnyMatrix:
        if self is HOST:
            return array
        return self.xp.asarray(np.array(array, order="C"), device=self.place)

    def rows(self, matrix: AnyMatrix, rows: Array) -> AnyMatrix:
        """Some rows of a matrix that lies here, in float64."""
        return self.xp.astype(self.xp.take(matrix, self.put(rows), axis=0), self.xp.float64)

    def product(self, left: Matrix, right: Matrix) -> Matrix:
        """The product of two host matrices, multiplied here."""
        return to_host(self.put(left) @ self.put(right))


HOST = Device()
