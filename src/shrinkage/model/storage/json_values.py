"""Arrays, records and other values as strict JSON, the same in every format."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, Literal

import numpy as np

from shrinkage.messages import Either, Message, in_shell
from shrinkage.model.parts.lazy import now
from shrinkage.model.storage.label_values import label_from, label_parts
from shrinkage.table.roles.classes import Classes

_DTYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


def written(value: Any) -> Any:
    """Plain values stand for themselves, and anything else is an object that names its type."""
    value = now(value)
    if isinstance(value, Classes) and value.given:
        value = replace(value, given=tuple(map(label_parts, value.given)))
    if is_dataclass(value):
        entries = {field.name: written(getattr(value, field.name)) for field in fields(value)}
        return {"type": type(value).__name__} | entries
    if isinstance(value, np.ndarray):
        # BLAS rounds a product differently by layout, and predictions must keep their last bit.
        by_column = value.ndim > 1 and abs(value.strides[0]) < abs(value.strides[-1])
        order: Literal["C", "F"] = "F" if by_column else "C"
        flat = value.ravel(order)
        data = flat.tolist()
        for place in np.flatnonzero(~np.isfinite(flat)):
            data[place] = str(data[place])
        kind = _DTYPES[value.dtype.kind]
        return {"type": kind, "shape": value.shape, "order": order, "values": data}
    if isinstance(value, Message) and in_shell(value) != value:
        return {"type": "message", "python": value, "shell": in_shell(value)}
    if isinstance(value, dict):
        return {"type": "dict", "entries": {key: written(entry) for key, entry in value.items()}}
    if isinstance(value, tuple):
        return [written(item) for item in value]
    if isinstance(value, list):
        return {"type": "list", "values": [written(item) for item in value]}
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    return value


def read(value: Any, record: Callable[[str, dict[str, Any]], object]) -> Any:
    """`record` makes an object of a type's name and its entries."""
    if isinstance(value, list):
        return tuple(read(item, record) for item in value)
    if not isinstance(value, dict):
        return value
    match kind := value["type"]:
        case "float64" | "int64" | "bool":
            return np.array(value["values"], kind).reshape(value["shape"], order=value["order"])
        case "dict":
            return {key: read(entry, record) for key, entry in value["entries"].items()}
        case "list":
            return list(read(value["values"], record))
        case "float":
            return float(value["value"])
        case "message":
            return Message(Either(value["python"], value["shell"]))
    entries = {key: read(entry, record) for key, entry in value.items() if key != "type"}
    if kind == "Classes" and entries.get("given"):
        entries["given"] = tuple(map(label_from, entries["given"]))
    return record(kind, entries)
