"""A table's numeric inputs as one spectrum a row, treated before anything else sees them."""

import numpy as np
import pyarrow as pa

from shrinkage.arrays import AnyMatrix, Matrix
from shrinkage.messages import Argument, Column, Message
from shrinkage.table.cells import columns
from shrinkage.table.cells.matrices import dense_rows, not_finite
from shrinkage.terms.spectra import Spectrum

_REMEDY = Message(
    *("A spectrum must be whole for ", Argument("preprocess"), ". In fitting, "),
    *(Argument("missing", "drop"), " drops such rows."),
)


def treated_values(spectrum: Spectrum, raw: AnyMatrix, origin: int, gaps_pass: bool) -> Matrix:
    """If `gaps_pass`, a row with one is all NaN."""
    if isinstance(raw, pa.Table):
        X = np.array([columns.numbers(raw[name], name) for name in spectrum.columns]).T
    else:
        X = dense_rows(raw, slice(None))
    for row, place in np.argwhere(np.isinf(X) if gaps_pass else ~np.isfinite(X))[:1]:
        where = Message("Column ", Column(spectrum.columns[place]))
        raise not_finite(X[row, place], where, origin + row, _REMEDY)
    whole = ~np.isnan(X).any(axis=1)
    found, X = np.full(X.shape, np.nan, order="F"), np.ascontiguousarray(X[whole])
    for step in spectrum.steps if len(X) else ():
        X = step(X)
    found[whole] = X
    return found


def treated(
    spectrum: Spectrum, raw: AnyMatrix, origin: int = 0, gaps_pass: bool = False
) -> AnyMatrix:
    """An Arrow table or a matrix, as it came."""
    X = treated_values(spectrum, raw, origin, gaps_pass)
    if not isinstance(raw, pa.Table):
        return X
    own = {
        name: pa.Array.from_buffers(pa.float64(), len(X), [None, pa.py_buffer(values)])
        for name, values in zip(spectrum.columns, X.T, strict=True)
    }
    return pa.table({name: own.get(name, raw[name]) for name in raw.column_names})
