"""Where an array lies, and moving float64 arrays there and back through the array API."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Matrix


def is_on_device(array: object) -> bool:
    """True of CuPy, PyTorch and other array-API arrays, and not of NumPy's, Arrow's or a frame."""
    return (
        not isinstance(array, np.ndarray)
        and hasattr(array, "__dlpack__")
        and hasattr(array, "ndim")
    )


def detached(array: Any) -> Any:
    """PyTorch would record every step taken with a tensor that has gradients, and export none."""
    return array.detach() if hasattr(array, "detach") else array


def to_host(array: Any) -> Array:
    if not is_on_device(array):
        return np.asarray(array)
    array, xp = detached(array), Device.of(array).xp
    if xp.isdtype(array.dtype, "real floating") and xp.finfo(array.dtype).bits < 32:
        array = xp.astype(array, xp.float32)  # NumPy has no bfloat16
    try:
        host = np.from_dlpack(array, device="cpu")
    except TypeError:  # DLPack before 1.0, as in PyTorch 2.7, cannot be asked for a device
        from array_api_compat import to_device

        host = np.from_dlpack(to_device(array, "cpu"))
    # NumPy may make what it imports read-only, and callers work in place.
    return np.require(host, requirements="W")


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

    @property
    def has_float64(self) -> bool:
        """Apple's GPUs have none, and nor has JAX by default."""
        kinds = self.xp.__array_namespace_info__().dtypes(device=self.place, kind="real floating")
        return "float64" in kinds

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
