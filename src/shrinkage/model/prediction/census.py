"""How new rows are spread over each column's training bands."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Index, Matrix, Vector, is_sparse
from shrinkage.messages import Column, Message, joined
from shrinkage.model.fitted import Model
from shrinkage.model.importance import columns_that_matter
from shrinkage.model.parts.binning import Binning
from shrinkage.model.parts.lazy import now
from shrinkage.runtime.devices import is_on_device
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.cells.schema import Schema
from shrinkage.table.encoding.coded import Coded
from shrinkage.table.encoding.encode import MOST_NAMED

PREDICTION = "prediction"
Values = dict[str, Array]  # each column's numbers, or the places of its levels


def values_of(schema: Schema, cells: AnyMatrix | RawCells, names: Collection[str]) -> Values:
    """Of these inputs, in rows whose gaps are not yet filled."""
    inputs = schema.inputs
    if isinstance(cells, RawCells):
        return {x: cells.places(x) if x in inputs.levels else cells.numbers(x) for x in names}
    numeric = [name for name in inputs.columns if name not in inputs.levels]
    places = [place for place, name in enumerate(numeric) if name in names]
    X = cells.numbers if isinstance(cells, Coded) else cells
    if is_sparse(X) or is_on_device(X) or not X.flags.f_contiguous:
        X, columns = dense_rows(X[:, places], slice(None)).T.copy(), range(len(places))
    else:
        X, columns = X.T, places  # type: ignore[assignment]
    found = {numeric[place]: X[column] for place, column in zip(places, columns, strict=True)}
    return found | {name: cells.places[name] for name in names if name in inputs.levels}


def decoded(schema: Schema, terms: Index, X: AnyMatrix, fills: Mapping[str, float]) -> Values:
    """The inputs from which these terms were made. A cell that holds its fill value was a gap."""
    inputs, places = schema.inputs, {term: place for place, term in enumerate(terms.tolist())}
    X, found = X.tocsc() if is_sparse(X) else X, {}
    for name, first, end in zip(inputs.columns, inputs.starts, inputs.starts[1:], strict=False):
        if first not in places or places.get(end - 1) != places[first] + end - 1 - first:
            continue
        own = X[:, places[first] : places[end - 1] + 1]
        if name in inputs.levels:
            count = len(inputs.levels[name])
            found[name] = np.rint(own @ np.arange(count - (end - first), count)).astype(int)
        else:
            values = dense_rows(own, slice(None))[:, 0]
            found[name] = np.where(values == fills.get(name, np.nan), np.nan, values)
    return found


def score_of(eta: Matrix, classes: bool) -> Vector:
    """What stands for the prediction: the first η, or the likeliest of many classes."""
    return np.asarray(eta.argmax(axis=1) if classes else eta[:, 0], float)


@dataclass(eq=False)
class Census:
    """The counts add up over blocks of rows."""

    binnings: dict[str, Binning]
    counts: dict[str, Index] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, names: Collection[str] | None = None) -> Self:
        """Of these columns, or else of all that have bands."""
        known = now(model.profile.binnings)
        return cls(known if names is None else {x: known[x] for x in names if x in known})

    def count(self, values: Values) -> None:
        for name in self.binnings.keys() & values.keys():
            self.counts[name] = self.counts.get(name, 0) + self.binnings[name].counts(values[name])

    def __add__(self, other: Self) -> Self:
        counts = {name: own + other.counts[name] for name, own in self.counts.items()}
        return type(self)(self.binnings, counts)

    def indices(self) -> dict[str, float]:
        each = ((name, own, self.counts.get(name)) for name, own in self.binnings.items())
        return {name: own.stability_index(x) for name, own, x in each if x is not None and x.any()}

    def moved(self, model: Model) -> list[str]:
        """The columns that matter and have moved far, furthest first. A date always moves."""
        dates, indices = model.training.schema.inputs.dates, self.indices()
        names = [
            name for name in columns_that_matter(model) if name in indices and name not in dates
        ]
        far = [
            name
            for name in names
            if self.binnings[name].has_moved(self.counts[name], model.training.rows)
        ]
        return sorted(far, key=indices.__getitem__, reverse=True)

    def notices(self, model: Model) -> Iterator[Message]:
        if names := self.moved(model):
            indices = self.indices()
            each = [Message(Column(name), f" ({indices[name]:.2f})") for name in names[:MOST_NAMED]]
            yield Message(
                "These rows are spread very differently from the training rows in ",
                joined(", ", each),
                ", by the population stability index. Check the units and the source.",
            )
