"""An array on a device, which NumPy's own functions work on where it lies.

So a loss or a formula is written once, in NumPy. An operand on the host is sent over, and the
result stays there until `np.asarray` fetches it. What the array API cannot do is done on the host.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import wraps
from math import prod
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from shrinkage.arrays import Array, read_only

_RENAMED = {"absolute": "abs", "power": "pow", "invert": "bitwise_invert"}
_IN_PLACE = {"add": "__iadd__", "subtract": "__isub__", "multiply": "__imul__"}
_METHODS = {"sum", "max", "min", "any", "all", "reshape", "take"}


@dataclass(frozen=True)
class Place:
    """An array-API namespace and one of its devices. Every transfer goes through it."""

    xp: Any
    device: Any

    def __hash__(self) -> int:
        return hash(str(self.device))  # CuPy's devices have none

    def current(self) -> AbstractContextManager[object]:
        """CuPy works on each thread's current GPU, wherever an array lies."""
        return self.device if hasattr(self.device, "use") else nullcontext()

    def send(self, array: Array) -> Any:
        return self.xp.asarray(np.array(array, order="C"), device=self.device)

    def fetch(self, array: Any) -> Array:
        try:
            with self.current():
                host = np.from_dlpack(array, device="cpu", copy=True)
        # PyTorch 2.7 cannot be asked for a device, and later ones export only from the current GPU.
        except (TypeError, BufferError):
            from array_api_compat import to_device

            host = np.from_dlpack(to_device(array, "cpu")).copy()
        # NumPy may make what it imports read-only, and callers work in place.
        return np.require(host, requirements="W")

    def operand(self, value: Any, dtype: Any) -> Any:
        """As an array here. The array API does not mix kinds of number as NumPy does."""
        kind = getattr(self.xp, np.dtype(dtype).name)
        if isinstance(value, DeviceArray):
            return self.xp.astype(value.array, kind, copy=False)
        if np.ndim(value):
            return self.send(np.asarray(value, dtype))
        return self.xp.full((), np.asarray(value, dtype).item(), dtype=kind, device=self.device)


def _there(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def on_its_device(self: "DeviceArray", *arguments: Any, **how: Any) -> Any:
        with self.place.current():
            return method(self, *arguments, **how)

    return on_its_device


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, array: Any, place: Place) -> None:
        self.array, self.place = array, place
        self.shape: tuple[int, ...] = tuple(array.shape)
        self.ndim, self.size = len(self.shape), prod(self.shape)
        self.dtype = np.dtype(str(array.dtype).rpartition(".")[2])

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.place.fetch(self.array), dtype)

    def __getattr__(self, name: str) -> Any:
        """Any other method is that of a copy on the host."""
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(name)
        return getattr(_on_host(self), name)

    @_there
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **how: Any) -> Any:
        (out, *_), name = how.pop("out", (None,)), ufunc.__name__
        how.pop("order", None)  # the array API has no say in how an array is stored
        function = getattr(self.place.xp, _RENAMED.get(name, name), None)
        if method == "at":  # it would change a copy, even a read-only one
            return NotImplemented
        if function is None or method != "__call__" or how:
            if out is not None and "where" in how:
                how["out"] = np.array(out)
            result = getattr(ufunc, method)(*_on_host(inputs), **how)
        else:
            *kinds, _ = ufunc.resolve_dtypes((*map(_kind_of, inputs), None))
            operands = list(map(self.place.operand, inputs, kinds))
            if out is inputs[0] is self and name in _IN_PLACE and kinds[0] == self.dtype:
                self.array = getattr(self.array, _IN_PLACE[name])(operands[1])
                return self
            result = self._new(function(*operands))
        if out is None:
            return result
        out[...] = result
        return out

    @_there
    def __array_function__(
        self, function: Callable[..., Any], _: object, arguments: Sequence[Any], how: Any
    ) -> Any:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](self, *arguments, **how)
        if function.__name__ in _METHODS and arguments[0] is self:
            return getattr(self, function.__name__)(*arguments[1:], **how)
        return function(*_on_host(arguments), **{key: _on_host(x) for key, x in how.items()})

    @_there
    def __getitem__(self, key: Any) -> Any:
        keys, xp = self._each_axis(key), self.place.xp
        if sum(map(np.ndim, keys)) > 1:
            return np.asarray(self)[_on_host(key)]
        array, axis = self.array, 0
        for each in keys:
            if each is None:
                array = xp.expand_dims(array, axis=axis)
            elif isinstance(each := _plain(each, array.shape[axis]), np.ndarray):
                array = xp.take(array, self.place.send(each), axis=axis)
            else:
                array = array[(*[slice(None)] * axis, each, ...)]
            axis += not isinstance(each, int)
        return self._new(array)

    @_there
    def __setitem__(self, key: Any, value: Any) -> None:
        keys = list(map(_plain, self._each_axis(key), self.shape))
        value = self.place.operand(value, self.dtype)
        listed = [axis for axis, each in enumerate(keys) if isinstance(each, np.ndarray)]
        if not listed:
            self.array[(*keys, ...)] = value
        elif listed == [0] == list(range(len(keys))):
            self._set_rows(keys[0], value)
        else:
            host = np.array(self)
            host[_on_host(key)] = self.place.fetch(value)
            self[...] = host

    @property
    @_there
    def T(self) -> Any:
        return self._new(self.place.xp.permute_dims(self.array, tuple(range(self.ndim))[::-1]))

    @_there
    def reshape(self, *shape: Any) -> Any:
        shape = shape[0] if np.ndim(shape[0]) else shape
        return self._new(self.place.xp.reshape(self.array, tuple(map(int, shape))))

    @_there
    def astype(self, dtype: Any, copy: bool = True) -> Any:
        kind = getattr(self.place.xp, np.dtype(dtype).name)
        return self._new(self.place.xp.astype(self.array, kind, copy=copy))

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        raised = self if min is None else np.maximum(self, min)
        return np.minimum(raised, raised if max is None else max, out=out)

    def copy(self, order: str = "C") -> Any:
        return self.astype(self.dtype)

    @_there
    def take(self, indices: Any, axis: int) -> Any:
        if isinstance(indices, DeviceArray):
            return self._new(self.place.xp.take(self.array, indices.array, axis=axis))
        return self[(*[slice(None)] * axis, indices)]

    @_there
    def diagonal(self) -> Array:
        return np.asarray(self._new(self.place.xp.linalg.diagonal(self.array)))

    def trace(self) -> Any:
        return self.diagonal().sum()

    def sum(self, axis: Any = None, keepdims: bool = False) -> Any:
        numbers = self.astype(int) if self.dtype == bool else self
        return numbers._reduced("sum", axis, keepdims)

    def max(self, axis: Any = None, keepdims: bool = False) -> Any:
        return self._reduced("max", axis, keepdims)

    def min(self, axis: Any = None, keepdims: bool = False) -> Any:
        return self._reduced("min", axis, keepdims)

    def any(self, axis: Any = None) -> Any:
        return self._reduced("any", axis, False)

    def all(self, axis: Any = None) -> Any:
        return self._reduced("all", axis, False)

    @_there
    def _reduced(self, name: str, axis: Any, keepdims: bool) -> Any:
        return self._new(getattr(self.place.xp, name)(self.array, axis=axis, keepdims=keepdims))

    def _new(self, array: Any) -> Any:
        """A single number comes to the host."""
        return DeviceArray(array, self.place) if array.ndim else self.place.fetch(array)[()]

    def _each_axis(self, key: Any) -> list[Any]:
        keys = [np.asarray(each) if isinstance(each, DeviceArray) else each for each in _tuple(key)]
        rest = [slice(None)] * (self.ndim + 1 - sum(each is not None for each in keys))
        return [x for each in keys for x in (rest if each is ... else [each])]

    def _set_rows(self, rows: Array, value: Any) -> None:
        """The array API cannot scatter, so each row looks for its own."""
        if len(rows):
            xp, order = self.place.xp, rows.argsort(kind="stable")
            values = self._new(xp.broadcast_to(value, (len(rows), *self.shape[1:])))[order]
            wanted = self._new(self.place.send(rows[order]))
            each = self._new(xp.arange(len(self), device=self.place.device))
            source = np.maximum(
                self._new(xp.searchsorted(wanted.array, each.array, side="right")) - 1, 0
            )
            chosen = (wanted.take(source, 0) == each).reshape(-1, *[1] * (self.ndim - 1))
            self[...] = np.where(chosen, values.take(source, 0), self)


def _tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _plain(key: Any, length: int) -> Any:
    """A whole number, a slice that lies within the axis and runs forward, or whole numbers."""
    if isinstance(key, slice):
        run = range(length)[key]
        return slice(run.start, run.stop) if run.step == 1 and run else np.array(run, np.int64)
    if not np.ndim(key):
        return int(key)
    places = np.asarray(key)
    places = np.flatnonzero(places) if places.dtype == bool else places.astype(np.int64)
    return np.where(places < 0, places + length, places)


def _kind_of(value: Any) -> Any:
    """Python's own numbers take the precision of the other operand."""
    if type(value) in (int, float):
        return type(value)
    return value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype


def fetched(value: Any) -> Any:
    """On the host, as is anything within a list or a tuple."""
    if isinstance(value, list | tuple):
        return type(value)(map(fetched, value))
    return np.asarray(value) if isinstance(value, DeviceArray) else value


def _on_host(value: Any) -> Any:
    """Read-only, since a change to the copy would be lost."""
    if isinstance(value, list | tuple):
        return type(value)(map(_on_host, value))
    return read_only(np.asarray(value)) if isinstance(value, DeviceArray) else value


def _alike(place: Place, values: Sequence[Any]) -> list[Any]:
    kind = np.result_type(*(x if type(x) in (int, float) else _kind_of(x) for x in values))
    return [place.operand(value, kind) for value in values]


def _where(own: DeviceArray, condition: Any, *choices: Any) -> Any:
    place = own.place
    return own._new(place.xp.where(place.operand(condition, bool), *_alike(place, choices)))


def _tensordot(own: DeviceArray, left: Any, right: Any, axes: int) -> Any:
    return own._new(own.place.xp.tensordot(*_alike(own.place, [left, right]), axes=axes))


def _concatenate(own: DeviceArray, arrays: Sequence[Any], axis: int = 0) -> Any:
    return own._new(own.place.xp.concat(_alike(own.place, arrays), axis=axis))


def _eigh(own: DeviceArray, _: DeviceArray) -> tuple[Array, Any]:
    values, vectors = map(own._new, own.place.xp.linalg.eigh(own.array))
    return np.asarray(values), vectors


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.tensordot: _tensordot,
    np.concatenate: _concatenate,
    np.hstack: lambda own, arrays: _concatenate(own, arrays, int(own.ndim > 1)),
    np.linalg.eigh: _eigh,
    np.ndim: lambda own, _: own.ndim,
    np.shape: lambda own, _: own.shape,
    np.zeros_like: lambda own, _: own._new(own.place.xp.zeros_like(own.array)),
    np.ones_like: lambda own, _: own._new(own.place.xp.ones_like(own.array)),
}
