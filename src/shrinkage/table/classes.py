"""A target of labels: which classes there are, and which one a row has.

PyArrow is loaded only to read labels, since describing a saved model needs none.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.errors import DataError, listing
from shrinkage.losses.base import Loss
from shrinkage.messages import Argument, Either

Label: TypeAlias = bool | int | float | str

MOST_CLASSES = 1000
_TARGET, _TARGET_FIRST = Either("y", "the target"), Either("y", "The target")
CONTINUOUS = Either(" (Unknown label type: continuous.)")  # scikit-learn's words


@dataclass(frozen=True, eq=False)
class Labels:
    """Each row's place among some words, or with no words its own number. NaN for a gap."""

    codes: Vector
    words: tuple[Label, ...] | None

    @classmethod
    def of(cls, values: Any) -> Self:
        import pyarrow as pa

        from shrinkage.table import columns
        from shrinkage.table.frames import column_of, plain_array

        if not isinstance(values, pa.ChunkedArray | pa.Array):
            values = plain_array(values)
            values = values[:, 0] if values.shape[1:] == (1,) else values
            if values.ndim != 1:
                raise DataError(f"y must hold one label a row, but its shape is {values.shape}.")
            values = column_of(values, "y")
        if columns.kind_of(values) == "number":
            return cls(columns.numbers(values, "y"), None)
        codes, distinct = columns.indexed(values)
        words = (*map(_label, distinct.to_pylist()), "")
        gaps = np.array([word == "" for word in words])
        return cls(np.where(gaps[codes], np.nan, codes), words)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Mask) -> "Labels":
        return Labels(self.codes[rows], self.words)

    def distinct(self) -> tuple[list[Label], Index]:
        """The labels that occur, and each row's place among them; for a gap, one past them."""
        values, places = np.unique(self.codes, return_inverse=True)
        values = values[~np.isnan(values)].tolist()
        if self.words is None:
            return list(map(_whole, values)), places
        return [self.words[int(code)] for code in values], places

    def census(self) -> Counter[Label]:
        """Of shares or measurements, just three that show them to be no labels."""
        codes = self.codes[np.isfinite(self.codes)]
        if len(fractions := codes[codes % 1 != 0]) and len(np.unique(codes)) > 2:
            return Counter({*np.unique(codes)[[0, 1, -1]].tolist(), float(fractions[0])})
        labels, places = Labels(codes, self.words).distinct()
        census = Counter[Label]()
        for label, count in zip(labels, np.bincount(places).tolist(), strict=True):
            census[label] += count
        return few_enough(census)


def _label(cell: object) -> Label:
    """The empty word for a gap."""
    if isinstance(cell, float):
        return "" if np.isnan(cell) else _whole(cell)
    if isinstance(cell, int):
        return cell
    return str(cell) if cell is not None and str(cell).strip() else ""


def _whole(number: float) -> Label:
    return int(number) if number.is_integer() else number


def few_enough(census: Counter[Label]) -> Counter[Label]:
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
    labels: tuple[Label, ...]  # sorted
    shares: bool = False  # y is the share of the second class, not a label

    @classmethod
    def of(cls, census: Counter[Label], loss: Loss) -> Self:
        mixed = len({isinstance(label, str) for label in census}) > 1
        labels = sorted(census, key=str if mixed else None)
        fractions = [label for label in labels if isinstance(label, float)]
        if loss.classes == "two" and fractions and not mixed:
            if len(labels) > 2 or 0 <= float(labels[0]) <= float(labels[-1]) <= 1:
                return cls((0, 1), shares=True)
        elif fractions and len(labels) > 2:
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
        return cls(tuple(labels))

    def places(self, given: Labels) -> Vector:
        """Each row's class, or its share; `UNSEEN` for another label, and NaN for a gap."""
        from shrinkage.files.arrays import strings
        from shrinkage.table.levels import level_places

        if self.shares and given.words is None:
            return given.codes
        labels, rows = given.distinct()
        # Labels are matched as levels are, so that a file's True is a frame's.
        cells = strings(list(map(str, labels)))
        places = level_places(cells, [str(label) for label in self.labels])[:-1]
        found: Vector = np.array([*places, np.nan])[rows]
        return found

    def indicators(self, places: Vector, loss: Loss) -> Matrix:
        """y as the loss takes it."""
        if loss.classes == "two":
            return places[:, None]
        known = places[:, None] == np.arange(len(self.labels))
        return np.where(np.isnan(places)[:, None], np.nan, known)

    def array(self) -> Array:
        return np.array(self.labels, object if isinstance(self.labels[0], str) else None)

    def unseen(self, places: Vector) -> Mask:
        return np.zeros(len(places), bool) if self.shares else places < 0


def class_of(Y: Matrix) -> Index:
    """Each row's class, from the indicators. A share counts as its nearer end."""
    return (Y[:, 0] > 0.5).astype(int) if Y.shape[1] == 1 else Y.argmax(axis=1)
