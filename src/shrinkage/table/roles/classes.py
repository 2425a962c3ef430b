"""Which classes a target of labels has."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, Self, TypeAlias

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.errors import DataError, listing
from shrinkage.losses.base import Loss
from shrinkage.messages import Argument, Either

Label: TypeAlias = bool | int | float | str

MOST_CLASSES = 1000
_NUMPY_TYPES: tuple[tuple[Any, str], ...] = (
    (int | float, ""),
    (datetime, "M8[us]"),
    (np.datetime64, ""),
    (timedelta, "m8[us]"),
)
_TARGET, _TARGET_FIRST = Either("y", "the target"), Either("y", "The target")
CONTINUOUS = Either(" (Unknown label type: continuous.)")  # scikit-learn's words


def label_text(label: object) -> str:
    """As a file would hold it."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if isinstance(label, datetime):
        return str(label).removesuffix(" 00:00:00")
    return str(_plain(label) if isinstance(label, float) else label)


def _plain(label: object) -> Label:
    if isinstance(label, float):
        return int(label) if label.is_integer() else label
    return (
        label
        if isinstance(label, int | str) and type(label) in (bool, int, str)
        else label_text(label)
    )


def few_enough(census: Counter[Any]) -> Counter[Any]:
    if len(census) > MOST_CLASSES:
        raise DataError(
            _TARGET_FIRST,
            f" has over {MOST_CLASSES:,} different values, too many to be classes. Merge the rare "
            "ones, or if they are amounts choose another ",
            Argument("family"),
            ".",
        )
    return census


@dataclass(frozen=True)
class Classes:
    labels: tuple[Label, ...]  # in order, as JSON, SQL and text can hold them
    shares: bool = False  # y is the share of the second class, not a label
    given: tuple[Any, ...] | None = None  # the labels as they came, if that was in another type
    descending: bool = False  # of two that the user ordered, the later sorts first

    @classmethod
    def of(cls, given: list[Any], loss: Loss, declared: bool) -> Self:
        """Fractions are shares or measurements, unless their type has `declared` them labels."""
        try:
            given = sorted(given)
        except TypeError:
            given = sorted(given, key=label_text)
        labels = list(map(_plain, given))
        numbers = all(isinstance(label, int | float | Decimal) for label in given)
        declared |= loss.classes == "ordered"
        fractions = [label for label in given if label % 1] if numbers and not declared else []
        if loss.classes == "two" and fractions:
            if len(labels) > 2 or 0 <= given[0] <= given[-1] <= 1:
                return cls((0, 1), shares=True)
        elif fractions and isinstance(fractions[0], float) and len(labels) > 2:
            raise DataError(
                *(Argument("family", loss.name), " needs labels, but ", _TARGET),
                *(f" holds numbers like {fractions[0]:g}.", CONTINUOUS),
            )
        if len(labels) < 2:
            found = f"only one class, {listing(labels)}" if labels else "no label (all are NaN)"
            raise DataError(_TARGET_FIRST, f" has {found}, so there is nothing to tell apart.")
        if loss.classes == "two" and len(labels) > 2:
            raise DataError(
                *("Only binary classification is supported by ", Argument("family", loss.name)),
                *(", and ", _TARGET, f" has {len(labels):,} classes: "),
                *(listing(labels), ". Use ", Argument("family", "multinomial"), "."),
            )
        plain = all(own is label for own, label in zip(given, labels, strict=True))
        return cls(tuple(labels), given=None if plain else tuple(given))

    def among(self, places: list[int]) -> Self:
        given = self.given and tuple(self.given[place] for place in places)
        return replace(self, labels=tuple(self.labels[place] for place in places), given=given)

    @property
    def later(self) -> Label:
        """Of two: in the user's order, if they gave one."""
        return self.labels[not self.descending]

    def indicators(self, places: Vector, loss: Loss) -> Matrix:
        """y as the loss takes it."""
        if loss.classes != "many":
            return places[:, None]
        known = places[:, None] == np.arange(len(self.labels))
        return np.where(np.isnan(places)[:, None], np.nan, known)

    def array(self) -> Array:
        """The labels as they came, in NumPy's own type where that holds them exactly."""
        labels = self.given or self.labels
        objects = np.fromiter(labels, object)
        kind = next((own for each, own in _NUMPY_TYPES if isinstance(labels[0], each)), None)
        if kind is None or getattr(labels[0], "tzinfo", None):
            return objects
        with suppress(TypeError, ValueError):
            if (typed := np.array(labels, kind or None)).tolist() == list(labels):
                return typed
        return objects

    def unseen(self, places: Vector) -> Mask:
        return np.zeros(len(places), bool) if self.shares else places < 0


def class_of(Y: Matrix) -> Index:
    """Each row's class, from the indicators. A share counts as its nearer end."""
    return np.rint(np.fmax(Y[:, 0], 0)).astype(int) if Y.shape[1] == 1 else Y.argmax(axis=1)
