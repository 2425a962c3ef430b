"""Finding a row that alone makes up a column's spread, as a second header of numbers would."""

from functools import partial

import numpy as np

from shrinkage.arrays import Index, Vector, is_sparse, ratio
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.workspace import Workspace
from shrinkage.errors import DataWarning, warn
from shrinkage.messages import Column, Message, Row
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.table.encoding.batch import Batch

NEAR_ONE = 0.99
LEAST_ROWS = 12  # with fewer, any row may have such a share
GLANCED_ROWS = 16
MOST_NAMED = 3


def check_rows(workspace: Workspace) -> None:
    """Warn of each such row. Its leverage is at least its share of any one column's squares."""
    design, source = workspace.inputs, workspace.source
    margins, sample = design.margins, design.sample.batch
    if margins.rows < LEAST_ROWS:
        return
    # Without that row a column still varies, but over a sliver of its standard deviation.
    glance = np.sort(sample[:GLANCED_ROWS].dense(), axis=0)
    reach, variances = glance[-2] - glance[1], margins.squares[: margins.width] / margins.weight
    terms = ((reach > 0) & (reach**2 < 0.5 * variances)).nonzero()[0]
    if not len(terms):
        return
    values = np.sort(
        np.concatenate([_of(terms, block) for block in sample[:1000].blocks()]), axis=0
    )
    terms = terms[values[1:-1].var(axis=0) < 2 * (1 - NEAR_ONE) * variances[terms]]
    if not len(terms):
        return
    job = partial(_dominant, margins, terms)
    found: dict[int, list[int]] = {}
    for row, term in source.total(job, "naming a row of high leverage"):
        found.setdefault(row, []).append(term)
    for row, own in sorted(found.items())[:MOST_NAMED]:
        others = f" and {len(own) - 1:,} more" if len(own) > 1 else ""
        note = Message(
            *("The leverage of ", Row(row), " is near 1: it makes up nearly all the spread of "),
            *(Column(source.schema.terms[own[0]]), f"{others}. Correct or delete it if it is a "),
            "mistake, or a second header.",
        )
        source.notes.append(note)
        warn(DataWarning(note))


def _of(terms: Index, rows: Batch) -> Vector:
    return dense_rows(rows.inputs(terms), slice(None))


def _dominant(margins: Margins, terms: Index, batch: Batch) -> list[tuple[int, int]]:
    """Pairs of a row as it was given, and a term."""
    found: list[tuple[int, int]] = []
    for block in batch.blocks(len(terms), len(terms) if is_sparse(batch.X) else None):
        weights = block.row_weights[:, None]
        squares = weights * (_of(terms, block) - margins.mean[terms]) ** 2
        leverage = weights / margins.weight + ratio(squares, margins.squares[terms])
        rows, places = np.nonzero(leverage > NEAR_ONE)
        found += zip(
            (block.origin + block.rows[rows]).tolist(), terms[places].tolist(), strict=True
        )
    return found
