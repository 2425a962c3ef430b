"""What is kept of the rows that a model is judged on, in memory that does not grow."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Vector
from shrinkage.hashing import uniform
from shrinkage.model.evaluation.measures import Whole
from shrinkage.model.evaluation.rows import Rows
from shrinkage.model.evaluation.sums import Sums
from shrinkage.model.fitted import Model
from shrinkage.model.prediction import predicting

MOST_ROWS = 2**17  # in the sample. With no more, every measure is of all the rows, exactly.
BINS = 2**16  # of the predictions, by which more rows are ranked
PER_UNIT = 3000  # bins, about the middle


@dataclass(frozen=True, eq=False)
class Tally:
    """It adds up over blocks of rows."""

    model: Model
    rows: int
    sums: Sums | None  # Cox's model has none
    bins: Array  # (rankings, 3, bins)
    parts: tuple[Rows, ...]  # which hold those whose keys are lowest

    @classmethod
    def of(cls, model: Model, rows: Rows, X: AnyMatrix, positions: Index) -> Self:
        """`X` holds the rows' terms, and `positions` their places among all the rows."""
        keys = uniform(positions, 0)
        # A row after i others needs a key under about size/i, so late blocks offer few rows.
        hopeful = np.flatnonzero(keys * positions < 1.25 * _size(model))
        part = replace(rows[hopeful], keys=keys[hopeful])
        if model.uncertainty is not None:
            part = replace(part, intervals=predicting.intervals(model, X[hopeful]))
        sums = Sums.of(rows, _reference(model)) if model.loss.additive else None
        return cls(model, len(rows), sums, _binned(model, rows), (part,))

    def __add__(self, other: Self) -> Self:
        sums = self.sums and other.sums and self.sums + other.sums
        parts = self.parts + other.parts
        both = type(self)(self.model, self.rows + other.rows, sums, self.bins + other.bins, parts)
        is_full = sum(map(len, parts)) > 2 * _size(self.model)
        return replace(both, parts=(both.sample(),)) if is_full else both

    def sample(self, most: int = MOST_ROWS) -> Rows:
        rows, most = Rows.joined(self.parts), min(most, _size(self.model))
        assert rows.keys is not None
        return rows if len(rows) <= most else rows[np.argpartition(rows.keys, most)[:most]]

    def whole(self, sample: Rows) -> Whole | None:
        """None where the sample is all the rows."""
        if len(sample) == self.rows or self.sums is None:
            return None
        reference = _reference(self.model)
        null = None if reference is None else self.sums.null_deviance(sample, reference)
        return Whole(self.rows, self.sums, null, list(self.bins))


def _size(model: Model) -> int:
    classes = model.training.classes
    return MOST_ROWS // max(len(classes.labels if classes else model.intercept) // 4, 1)


def _reference(model: Model) -> Vector | None:
    """An η near the mean's. None where sums do not tell the deviance of a model with no inputs."""
    loss, actual = model.loss, model.sample.actual
    stays = loss.classes or model.own_units or not loss.scale_free  # an offset does not come out
    if not loss.exponential or (model.training.offsets and stays):
        return None
    if loss.classes or not len(actual):
        return np.zeros(len(model.intercept))
    return loss.link(actual.mean(axis=0).clip(1e-9 if loss.logarithmic else -np.inf))


def _binned(model: Model, rows: Rows) -> Array:
    """The bins are even about the middle, and grow towards the ends, so that any score has one."""
    loss, predicted, count = model.loss, model.sample.predicted[:, 0], _size(model) // 2
    centre, unit = 0.0, 1.0  # for a logarithm
    if not (loss.classes or loss.logarithmic) and len(predicted):
        centre, unit = predicted.mean(), predicted.std() or 1.0
    if not loss.additive or loss.has_levels:
        centre, unit = model.coef[0] @ model.training.means, 1.0
    found = []
    for scores, totals in rows.rankings():
        steps = np.arcsinh(((scores - centre) / unit).astype(np.float32)) * PER_UNIT * count / BINS
        places = (np.nan_to_num(steps) + count // 2).clip(0, count - 1).astype(int)
        found.append([np.bincount(places, each, count) for each in totals])
    return np.array(found)
