"""Model files: strict, versioned JSON.

A file mirrors the dataclasses below field by field, so their names are part of the format:
changing one needs a new `FORMAT`, and a migration from the old one.
"""

import hashlib
import json
import math
import os
from dataclasses import fields, is_dataclass, replace
from pathlib import Path as FilePath
from typing import Any, Literal

import numpy as np

from shrinkage.errors import FileError, ModelFileError, SettingError
from shrinkage.model.coefficients import Listed, Shrunk, Truncated
from shrinkage.model.fitted import Model, Predictions, Training
from shrinkage.model.intervals import Covariance, ErrorQuantiles
from shrinkage.model.kernels import Kernel, KernelMap
from shrinkage.model.path import Path, Tuning
from shrinkage.model.projection import Projection
from shrinkage.model.units import Kept, Units
from shrinkage.table.schema import Schema
from shrinkage.version import __version__
from shrinkage.writing import replacing

FORMAT = 1
LARGEST_SAVED_PATH = 500_000  # numbers; a larger path keeps only its grid, df and RSS

_CLASSES = {
    kind.__name__: kind
    for kind in (
        *(Model, Training, Schema, Predictions, Path, Tuning, Units, Kept, Projection),
        *(Listed, Shrunk, Truncated, Covariance, ErrorQuantiles, Kernel, KernelMap),
    )
}
_DTYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}
_ESTIMATORS = {
    *("LeastSquares", "BestSubset", "Stepwise", "Ridge", "BayesianRidge"),
    *("Lasso", "ElasticNet", "PCR", "PLS", "KernelRidge"),
}


def save(model: Model, path: str | os.PathLike[str]) -> None:
    if model.features is not None and callable(model.features.kernel.name):
        raise SettingError(
            "A kernel that is a function cannot be saved: a model file holds no code."
        )
    if model.path.coefficients is not None and model.path.coefficients.size > LARGEST_SAVED_PATH:
        model = replace(model, path=replace(model.path, coefficients=None))
    content = _written(model)
    header = {"format": "shrinkage-model", "version": FORMAT, "written_by": __version__}
    with replacing(path) as file:
        file.write(_text(header | {"sha256": _digest(content), "model": content}) + "\n")


def load(path: str | os.PathLike[str]) -> Model:
    name = os.fspath(path)
    try:
        document = json.loads(FilePath(path).expanduser().read_bytes())
    except OSError as cause:
        raise FileError(f"Cannot read the model {name}: {cause.strerror}.") from None
    except (ValueError, RecursionError):
        raise ModelFileError(
            f"{name} is not a model file, or is damaged: it is not whole JSON."
        ) from None
    if not isinstance(document, dict) or document.get("format") != "shrinkage-model":
        raise ModelFileError(f"{name} is not a model file. One is written by save, or by --save.")
    version = document.get("version")
    if isinstance(version, int) and version > FORMAT:
        raise ModelFileError(
            f"{name} has format version {version}, which is newer than this release reads "
            f"({FORMAT}). Upgrade shrinkage."
        )
    try:
        if version == FORMAT and document["sha256"] == _digest(document["model"]):
            model = _read(document["model"])
            if isinstance(model, Model) and _is_sound(model):
                return model
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        pass
    raise ModelFileError(
        f"{name} is damaged, or was edited after it was saved. Fit and save it again."
    )


def _is_sound(model: Model) -> bool:
    """The checksum finds accidents. This finds parts that another program put together wrongly."""
    terms = len(model.training.schema.terms)
    width = terms if model.features is None else len(model.features.anchors)
    return (
        model.arguments["estimator"] in _ESTIMATORS
        and model.coef.shape == (*model.intercept.shape, width)
        and model.training.means.shape == (terms,)
    )


def _text(content: Any) -> str:
    return json.dumps(content, allow_nan=False, separators=(",", ":"))


def _digest(content: Any) -> str:
    """Of the values, not their layout, so that reformatting a file does not spoil it."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _written(value: Any) -> Any:
    """Plain values stand for themselves, and anything else is an object that names its type."""
    if is_dataclass(value):
        entries = {field.name: _written(getattr(value, field.name)) for field in fields(value)}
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
    if isinstance(value, dict):
        return {"type": "dict", "entries": {key: _written(entry) for key, entry in value.items()}}
    if isinstance(value, tuple):
        return [_written(item) for item in value]
    if isinstance(value, list):
        return {"type": "list", "values": [_written(item) for item in value]}
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    return value


def _read(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_read, value))
    if not isinstance(value, dict):
        return value
    kind = value["type"]
    if kind in _DTYPES.values():
        return np.array(value["values"], kind).reshape(value["shape"], order=value["order"])
    if kind == "dict":
        return {key: _read(entry) for key, entry in value["entries"].items()}
    if kind == "list":
        return list(map(_read, value["values"]))
    if kind == "float":
        return float(value["value"])
    return _CLASSES[kind](**{key: _read(entry) for key, entry in value.items() if key != "type"})
