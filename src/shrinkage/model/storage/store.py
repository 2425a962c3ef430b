"""Model files: strict, versioned JSON.

A file mirrors the dataclasses below field by field, so their names are part of the format:
changing one needs a new `FORMAT`, and for the old one a reader like `format_2`.
"""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path as FilePath
from typing import Any

from shrinkage.errors import FileError, ModelFileError, SettingError
from shrinkage.losses.distributions import Amounts, Counts, Shifted
from shrinkage.messages import File
from shrinkage.model.fitted import Model, Predictions, Training
from shrinkage.model.parts.bands import Band, Bands
from shrinkage.model.parts.binning import Binning
from shrinkage.model.parts.coefficients import Leveled, Listed, Shrunk, Truncated
from shrinkage.model.parts.intervals import Covariance
from shrinkage.model.parts.kernels import Kernel, KernelMap
from shrinkage.model.parts.own_units import OwnUnits, Smearing
from shrinkage.model.parts.path import Path, Tuning
from shrinkage.model.parts.profile import Profile, Ranges, Shares
from shrinkage.model.parts.projection import Projection
from shrinkage.model.parts.results import RESULTS, Result
from shrinkage.model.parts.scorecard import Scorecard
from shrinkage.model.parts.spread import Bend, Spread
from shrinkage.model.parts.survival import HazardErrors, RiskGroups, Survival
from shrinkage.model.parts.units import Kept, Units
from shrinkage.model.storage import format_1, format_2
from shrinkage.model.storage.json_values import read, written
from shrinkage.runtime.writing import replacing
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.schema import Schema
from shrinkage.table.roles.classes import Classes
from shrinkage.terms.calendar import DateStyle
from shrinkage.terms.coding import Term, Terms
from shrinkage.terms.expressions import Call, Missing, Name, Number
from shrinkage.terms.factors import Amount, Curve, Levels, Powers, Season, Spline, Words
from shrinkage.terms.spectra import Spectrum, Step
from shrinkage.version import __version__

FORMAT = 3
LARGEST_SAVED_PATH = 500_000  # numbers; a larger path keeps only its grid, df and RSS

_CLASSES = {
    kind.__name__: kind
    for kind in (
        *(Model, Training, Schema, Predictions, Path, Tuning, Units, Kept, Projection),
        *(Listed, Shrunk, Truncated, Covariance, Kernel, KernelMap, Result),
        *(Bands, Band, Spread, Bend, Shifted, Counts, Amounts, Ranges, Shares, Smearing),
        *(Survival, RiskGroups, HazardErrors, Binning, Spectrum, Step),
        *(Leveled, Classes, Scorecard, OwnUnits, Profile, FormulaSchema, Terms, Term),
        *(
            Amount,
            Curve,
            Words,
            Powers,
            Spline,
            Season,
            Levels,
            Number,
            Name,
            Missing,
            Call,
            DateStyle,
        ),
    )
}


def save(model: Model, path: str | os.PathLike[str]) -> None:
    if model.features is not None and callable(model.features.kernel.name):
        raise SettingError(
            "A kernel that is a function cannot be saved: a model file holds no code."
        )
    if model.path.coefficients is not None and model.path.coefficients.size > LARGEST_SAVED_PATH:
        model = replace(model, path=replace(model.path, coefficients=None))
    content = written(model)
    header = {"format": "shrinkage-model", "version": FORMAT, "written_by": __version__}
    with replacing(path) as file:
        file.write(_text(header | {"sha256": _digest(content), "model": content}) + "\n")


def load(path: str | os.PathLike[str]) -> Model:
    name = File(os.fspath(path))
    try:
        document = json.loads(FilePath(path).expanduser().read_bytes())
    except OSError as cause:
        raise FileError("Cannot read the model ", name, f": {cause.strerror}.") from None
    except (ValueError, RecursionError):
        problem = " is not a model file, or is damaged: it is not whole JSON."
        raise ModelFileError(name, problem) from None
    if not isinstance(document, dict) or document.get("format") != "shrinkage-model":
        raise ModelFileError(name, " is not a model file. One is written by save, or by --save.")
    version = document.get("version")
    if isinstance(version, int) and version > FORMAT:
        raise ModelFileError(
            name,
            f" has format version {version}, which is newer than this release reads ({FORMAT}). "
            "Upgrade shrinkage.",
        )
    problem = " is damaged, or was edited after it was saved. Fit and save it again."
    with suppress(
        LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError
    ):
        content = document["model"]
        if version in _READERS and document["sha256"] == _digest(content):
            if version != 1 and (kind := content["result"]["type"]) not in _CLASSES | RESULTS:
                problem = f" holds a result of type {kind!r}. Import its method's module first."
            model = read(content, _READERS[version])
            if isinstance(model, Model) and _is_sound(model):
                return model
    raise ModelFileError(name, problem)


def _is_sound(model: Model) -> bool:
    """The checksum finds accidents. This finds parts that another program put together wrongly."""
    terms = len(model.training.schema.terms)
    width = terms if model.features is None else len(model.features.anchors)
    return (
        isinstance(model.arguments["estimator"], str)
        and model.coef.shape == (*model.intercept.shape, width)
        and model.training.means.shape == (terms,)
    )


def _text(content: Any) -> str:
    return json.dumps(content, allow_nan=False, separators=(",", ":"))


def _digest(content: Any) -> str:
    """Of the values, not their layout, so that reformatting a file does not spoil it."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _record(kind: str, entries: dict[str, Any]) -> object:
    return (_CLASSES | RESULTS)[kind](**entries)


_READERS: dict[Any, Callable[[str, dict[str, Any]], object]] = {
    1: format_1.record,
    2: lambda kind, entries: _record(kind, format_2.migrated(kind, entries)),
    FORMAT: _record,
}
