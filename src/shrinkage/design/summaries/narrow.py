"""The moments of every cell in one sweep, for few columns that are stored apart.

BLAS would need each cell's rows copied out first, which costs more than multiplying them.
"""

from collections.abc import Sequence

import numpy as np

from shrinkage.arrays import CACHED_NUMBERS, Index, Vector, aligned_zeros, read_only
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import Moments
from shrinkage.design.summaries.narrow_loops import PANEL, Stretch, Sums, accumulate
from shrinkage.table.batch import Batch

LEAST_ROWS_A_CELL = 32  # in a stretch; with fewer, most of the time goes to fetching the sums


def narrow_moments(batch: Batch, cells: Index, columns: Sequence[Vector]) -> dict[int, Moments]:
    """`columns` are the batch's inputs and then its responses, each contiguous and in float64."""
    counts, panels = np.bincount(cells), -(-len(columns) // PANEL)
    # The last panel is filled up with repeats, whose sums are ignored.
    addresses = np.resize([column.ctypes.data for column in columns], (panels, PANEL))
    anchor, offset, strays = np.zeros((3, len(counts), panels, PANEL))
    tiles = np.zeros((len(counts), panels, panels, PANEL, PANEL))
    sums = Sums(np.zeros(len(counts)), anchor, offset, strays, tiles)
    rows, cells = (read_only(np.ascontiguousarray(each, np.int64)) for each in (batch.rows, cells))
    room = _room(len(rows), panels, len(counts))
    accumulate(addresses, rows, cells, read_only(np.ascontiguousarray(batch.weights)), room, sums)

    width, real = batch.X.shape[1], slice(len(columns))
    is_lower = np.tri(len(columns), dtype=bool)

    def moments(cell: int) -> Moments:
        lower = tiles[cell].swapaxes(1, 2).reshape(panels * PANEL, -1)[real, real]
        products = np.where(is_lower, lower, lower.T)
        margins = Margins(
            int(counts[cell]),
            float(sums.weight[cell]),
            width,
            anchor[cell].ravel()[real],
            offset[cell].ravel()[real],
            products.diagonal().copy(),
            strays[cell].ravel()[real] == 0,
        )
        return Moments(margins, products[:width, :width].copy(), products[:width, width:].copy())

    return {cell: moments(cell) for cell in np.flatnonzero(counts).tolist()}


def _room(most_rows: int, panels: int, cells: int) -> Stretch:
    rows = min(max(CACHED_NUMBERS // (panels * PANEL), LEAST_ROWS_A_CELL * cells), most_rows)
    return Stretch(
        panels=aligned_zeros((panels, rows + cells, PANEL), np.float64),
        weights=np.empty(rows + cells),
        roots=np.empty(rows + cells),
        places=np.empty(rows, np.int64),
        ends=np.empty(cells, np.int64),
        anchor=np.empty(PANEL),
        offset=np.empty(PANEL),
    )
