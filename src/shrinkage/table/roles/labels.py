"""A target of labels as it is read. Two cells are one label if they are one level."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.files.arrays import strings
from shrinkage.losses.base import Loss
from shrinkage.table.cells import columns
from shrinkage.table.cells.levels import level_name, level_places
from shrinkage.table.cells.schema import MISSING_LEVEL
from shrinkage.table.roles.classes import MOST_CLASSES, Classes, few_enough, label_text


@dataclass(frozen=True, eq=False)
class Labels:
    """Each row's place among some labels as they were given, or with none its own number."""

    codes: Vector  # NaN for a gap
    given: tuple[Any, ...] | None = None
    trials: Vector | None = None  # where `codes` are shares of them

    @classmethod
    def of(cls, column: columns.Column, original: Any = None) -> Self:
        """`original` is an array or a series whose cells Arrow may have had to spell."""
        if pa.types.is_floating(column.type):
            return cls(columns.numbers(column, "y"))
        codes, distinct = columns.indexed(column)
        if len(distinct) > MOST_CLASSES and pa.types.is_decimal(column.type):
            return cls(columns.numbers(column, "y"))
        given = distinct.to_pylist()
        gaps = np.array([*map(_is_gap, given), True])
        if original is not None and given and (isinstance(given[0], str) or _is_of_days(original)):
            rows = np.zeros(len(gaps), int)
            rows[codes] = np.arange(len(codes))
            cells = getattr(original, "iloc", original)[rows[:-1]]
            given = list(cells) if _is_of_days(original) else cells.tolist()
        return cls(np.where(gaps[codes], np.nan, codes), tuple(given))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Mask) -> Self:
        trials = None if self.trials is None else self.trials[rows]
        return type(self)(self.codes[rows], self.given, trials)

    def distinct(self) -> tuple[list[Any], Index]:
        """The labels that occur, and each row's place among them; for a gap, one past them."""
        if self.given is None:
            values, places = np.unique(self.codes, return_inverse=True)
            return values[~np.isnan(values)].tolist(), places
        codes = np.fmin(self.codes, len(self.given)).astype(int)
        occurs = np.bincount(codes, minlength=len(self.given) + 1) > 0
        labels = [self.given[code] for code in np.flatnonzero(occurs[:-1])]
        return labels, (occurs.cumsum() - 1)[codes]

    def census(self, loss: Loss) -> Counter[Any]:
        """Of shares or measurements, just three that show them to be no labels."""
        codes = self.codes[np.isfinite(self.codes)]
        fractions = codes[:0] if loss.classes == "ordered" else codes[codes % 1 != 0]
        if len(fractions) and len(np.unique(codes)) > 2:
            return Counter({*np.unique(codes)[[0, 1, -1]].tolist(), float(fractions[0])})
        labels, places = Labels(codes, self.given).distinct()
        census = Counter[Any]()
        for label, count in zip(labels, np.bincount(places).tolist(), strict=True):
            census[label] += count
        return few_enough(census)

    def among(self, classes: Classes) -> Vector:
        """Each row's class, or its share; `UNSEEN` for another label, and NaN for a gap."""
        if self.trials is not None or (classes.shares and self.given is None):
            return self.codes
        labels, rows = self.distinct()
        shares = classes.shares and not any(isinstance(label, str) for label in labels)
        found: Vector = np.array(
            [*(labels if shares else places_among(labels, classes)), np.nan], float
        )
        return np.asarray(found[rows])


def level_of(label: object) -> str:
    return level_name(label_text(label))


def places_among(labels: list[Any], classes: Classes) -> list[int]:
    levels = list(map(level_of, classes.labels))
    return level_places(strings(map(label_text, labels)), levels)[:-1]


def one_spelling_each(census: Counter[Any], untyped: bool) -> list[Any]:
    """For each level, the label that is spelled as the level is, or else the commonest.

    Text files and sheets are `untyped`: their whole numbers come as floats, or as digits.
    """
    chosen: dict[str, Any] = {}
    for label in sorted(census, key=lambda x: (label_text(x) != level_of(x), -census[x], str(x))):
        chosen.setdefault(level_of(label), label)
    if untyped and all(x.removeprefix("-").isdecimal() and str(int(x)) == x for x in chosen):
        return list(map(int, chosen))
    return list(chosen.values())


def _is_of_days(values: Any) -> bool:
    """NumPy's, which Arrow would give back as Python's."""
    return isinstance(values, np.ndarray) and values.dtype == "M8[D]"


def _is_gap(cell: object) -> bool:
    return cell is None or cell != cell or level_of(cell) == MISSING_LEVEL


def with_trials(y: Labels | Matrix, weights: Vector | None) -> Vector | None:
    """A row of successes and failures counts as that many rows."""
    if not isinstance(y, Labels) or y.trials is None:
        return weights
    return y.trials if weights is None else y.trials * weights
