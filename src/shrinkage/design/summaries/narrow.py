"""The moments of every cell in one sweep, for few columns that are stored apart.

BLAS would need each cell's rows copied out first, which costs more than multiplying them.
"""

import numpy as np

from shrinkage.arrays import CACHED_NUMBERS, Index, aligned_zeros, read_only, spans
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import Moments
from shrinkage.design.summaries.narrow_loops import PANEL, Stretch, Sums, accumulate
from shrinkage.table.cells.columnar import Columnar
from shrinkage.table.encoding.batch import Batch

LEAST_ROWS_A_CELL = 32  # in a stretch; with fewer, most of the time goes to fetching the sums


def narrow_moments(batch: Batch, cells: Index, inputs: Columnar) -> dict[int, Moments]:
    """`inputs` is the batch's X."""
    counts, count = np.bincount(cells), batch.X.shape[1] + batch.Y.shape[1]
    panels = -(-count // PANEL)
    anchor, offset, strays = np.zeros((3, len(counts), panels, PANEL))
    tiles = np.zeros((len(counts), panels, panels, PANEL, PANEL))
    sums = Sums(np.zeros(len(counts)), anchor, offset, strays, tiles)
    room = _room(len(batch), panels, len(counts))
    for run in spans(len(batch), 1, max(inputs.shape[0], len(room.places))):
        span = batch[run].span
        columns = [*inputs.in_rows(span), *np.ascontiguousarray(batch.Y[span].T)]
        # The last panel is filled up with repeats, whose sums are ignored.
        addresses = np.resize([column.ctypes.data for column in columns], (panels, PANEL))
        rows, own = (
            read_only(np.ascontiguousarray(each, np.int64))
            for each in (batch.rows[run] - span.start, cells[run])
        )
        weights = read_only(np.ascontiguousarray(batch.weights[span]))
        accumulate(addresses, rows, own, weights, room, sums)

    width, real = batch.X.shape[1], slice(count)
    is_lower = np.tri(count, dtype=bool)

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
