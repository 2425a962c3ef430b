"""Finding inputs far outside the training range, where a prediction is only a guess."""

import numpy as np

from shrinkage.arrays import CACHED_NUMBERS, AnyMatrix, Index, Matrix, is_sparse, spans
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.runtime.devices import Device, is_on_device
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.encoding.coded import Coded
from shrinkage.table.encoding.encode import Repairs


def count_out_of_range(model: Model, X: AnyMatrix | RawCells, repairs: Repairs) -> None:
    """Of encoded rows, or of the cells from which a formula makes them."""
    ranges, schema = now(model.profile.ranges), model.training.schema.inputs
    if ranges is None or not len(ranges.columns):
        return
    places: Index = ranges.columns
    if isinstance(X, RawCells):
        X = np.array([X.numbers(schema.columns[place]) for place in places]).T
    elif isinstance(X, Coded):
        X, places = X.numbers, np.searchsorted(schema.numeric_terms, schema.starts[places])
    elif is_sparse(X):
        X = X[:, places]
    low, high = ranges.limits
    for span in spans(X.shape[0], X.shape[1], Device.of(X).block(4 * CACHED_NUMBERS)):
        block = X[span] if is_on_device(X) else dense_rows(X, span)
        block = block if block.shape[1] == len(places) else block[:, places]
        far = (block < low) | (block > high)
        for place in np.flatnonzero(far.any(axis=0)) if far.any() else ():
            name, values = schema.columns[ranges.columns[place]], block[:, place][far[:, place]]
            repairs.far[name] += len(values)
            shown = np.append(values[0], ranges.ends[:, place])
            repairs.far_examples.setdefault(name, _example(shown, name in schema.dates))


def _example(values: Matrix, dates: bool) -> str:
    words = values.astype("M8[us]").astype("M8[D]") if dates else [f"{x:g}" for x in values]
    return "such as {}, against {} to {}".format(*words)
