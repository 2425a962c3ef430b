"""Where an array lies, and the device that the argument `device` names."""

import math
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index
from shrinkage.errors import DataError, SettingError
from shrinkage.messages import Argument
from shrinkage.runtime.device_array import DeviceArray, Place

BLOCK_NUMBERS = 2**25  # a device is quick at arithmetic and slow at starting it
HELD_SHARE = 0.4  # of its memory: the rest is for a centred copy, and for the work


def is_on_device(array: object) -> bool:
    """True of CuPy, PyTorch and other array-API arrays, and not of NumPy's, Arrow's or a frame."""
    return not isinstance(array, np.ndarray) and (
        isinstance(array, DeviceArray) or (hasattr(array, "__dlpack__") and hasattr(array, "ndim"))
    )


def placed(array: Any) -> AnyMatrix:
    """A user's array, left where it lies unless that device cannot sum in float64."""
    if isinstance(array, DeviceArray):
        return array
    from array_api_compat import array_namespace, device

    if "sparse" in str(getattr(array, "layout", "")):
        raise DataError(
            "A sparse tensor cannot be read. Pass a SciPy sparse matrix, or its `to_dense()`."
        )
    # PyTorch would record every step taken with a tensor that has gradients, and export none.
    array = array.detach() if hasattr(array, "detach") else array
    xp = array_namespace(array)
    place = Place(xp, device(array))
    if xp.isdtype(array.dtype, "real floating") and xp.finfo(array.dtype).bits < 32:
        with place.current():
            array = xp.astype(array, xp.float32)  # NumPy has no bfloat16
    # Apple's GPUs have no float64, and nor has JAX by default.
    kinds = xp.__array_namespace_info__().dtypes(device=place.device, kind="real floating")
    return DeviceArray(array, place) if "float64" in kinds else place.fetch(array)


def to_host(array: Any) -> Array:
    return np.asarray(placed(array) if is_on_device(array) else array)


@dataclass(frozen=True)
class Device:
    """Where arithmetic is done. With no place, that is the host."""

    place: Place | None = None
    memory_bytes: float = math.inf  # known only of one that was asked for by name

    @staticmethod
    def of(array: object) -> "Device":
        return Device(array.place) if isinstance(array, DeviceArray) else HOST

    def put(self, array: AnyMatrix) -> AnyMatrix:
        if self.place is None or isinstance(array, DeviceArray):
            return array
        return DeviceArray(self.place.send(array), self.place)

    def zeros(self, shape: tuple[int, ...], dtype: Any = np.float64) -> AnyMatrix:
        if (place := self.place) is None:
            return np.zeros(shape, dtype)
        kind = getattr(place.xp, np.dtype(dtype).name)
        return DeviceArray(place.xp.zeros(shape, dtype=kind, device=place.device), place)

    def ones(self, shape: tuple[int, ...], dtype: Any = np.float64) -> AnyMatrix:
        return np.ones(shape, dtype) if self.place is None else self.zeros(shape, dtype) + 1

    def places(self, rows: Index) -> AnyMatrix:
        """These whole numbers, there. Consecutive ones need not be sent."""
        if (place := self.place) is None or not len(rows) or (np.diff(rows) != 1).any():
            return self.put(rows)
        return DeviceArray(
            place.xp.arange(int(rows[0]), int(rows[-1]) + 1, device=place.device), place
        )

    def block(self, numbers: int) -> int:
        """How many numbers to work on at once, where the host would take so many."""
        return numbers if self.place is None else max(numbers, BLOCK_NUMBERS)

    def holds(self, numbers: int) -> bool:
        return 8 * numbers <= HELD_SHARE * self.memory_bytes


HOST = Device()


def beside(operand: object, result: AnyMatrix) -> AnyMatrix:
    """The result, fetched unless the operand is on a device too."""
    return result if isinstance(operand, DeviceArray) else np.asarray(result)


@cache
def cuda() -> Device:
    """The first GPU that PyTorch sees, or failing that CuPy."""
    installed = [name for name in ("torch", "cupy") if find_spec(name)]
    for name in installed:
        library = import_module(name)
        if library.cuda.is_available():
            xp = import_module(f"array_api_compat.{name}")
            if name == "torch":
                return Device(Place(xp, library.device("cuda", 0)), library.cuda.mem_get_info(0)[1])
            return Device(Place(xp, library.cuda.Device(0)), library.cuda.Device(0).mem_info[1])
    lacking = (
        f"an NVIDIA GPU, and {' or '.join(installed)} sees none. If nvidia-smi lists one, the "
        "library was built without CUDA"
        if installed
        else "PyTorch or CuPy, and neither is installed"
    )
    raise SettingError(
        Argument("device", "cuda"),
        f" needs {lacking}. Install a build for CUDA, with `pip install torch` or "
        "`pip install cupy-cuda12x`, or leave it out to use the processor.",
    )
