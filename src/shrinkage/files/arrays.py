"""Small Arrow tools that avoid `pa.array` and `pa.scalar`, whose first call imports pandas."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def strings(values: Iterable[str]) -> pa.Array:
    encoded = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def blanked(values: pa.Array, mask: pa.Array) -> pa.Array:
    """The values, with nulls where the mask holds."""
    # Not a null scalar, beside which Arrow 18 gives a slice of text the wrong offsets.
    return pc.if_else(mask, pa.nulls(len(values), values.type), values)


def simplified(cells: pa.Array) -> pa.Array:
    """Arrow has several types for text, and one will do."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_large_string(cells.type) or pa.types.is_string_view(cells.type):
        return cells.cast(pa.string())
    return cells


def is_text(values: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(values.type))
