"""Choosing the route, by the bytes that each would take."""

from shrinkage.arrays import is_sparse
from shrinkage.design.folds import Folds
from shrinkage.design.problems import base as problems
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.levels import LevelDesign
from shrinkage.design.routes.tall import TallDesign, summariser
from shrinkage.design.routes.wide import WideDesign
from shrinkage.design.sample import MOST_ROWS
from shrinkage.runtime import memory
from shrinkage.table.source import Source

SPARE_SUMMARIES = 8  # bundles, training sets in progress, and an eigendecomposition's workspace
SUMS_IN_FLIGHT = 4  # of a stream: the levels of its tree, and the batch in hand
MODEST_NUMBERS = 2**25  # 256 MB


def spectrum_affordable(source: Source) -> bool:
    batch = source.loaded
    if batch is None and source.schema.sparse:
        return min(source.row_count(), len(source.schema.terms)) <= problems.LARGE_RANK
    return batch is None or not is_sparse(batch.X) or min(batch.X.shape) <= problems.LARGE_RANK


def stream_design(source: Source, folds: Folds, seed: int) -> Design | None:
    """Of rows that are not in memory. None if they are not as the source took them to be."""
    if source.schema.sparse:
        return LevelDesign.read(source, folds, seed)
    width = len(source.schema.terms)
    memory.require(
        (folds.cells + SPARE_SUMMARIES) * width * (width + 1)
        + (SUMS_IN_FLIGHT * folds.cells * width + 3 * MOST_ROWS) * width,
        f"The summaries of {width:,} columns in {folds.cells} folds",
        "Use fewer columns or folds, or pass the data in memory: wide data needs no summaries.",
    )
    summaries = source.first_total(summariser(source, folds, seed))
    return None if summaries is None else TallDesign(source, folds, seed, summaries)


def build_design(source: Source, folds: Folds, seed: int) -> Design:
    """Of rows in memory."""
    width, batch = len(source.schema.terms), source.loaded
    assert batch is not None
    responses = batch.Y.shape[1]
    summaries = (folds.cells + SPARE_SUMMARIES) * width * (width + responses)
    if is_sparse(batch.X):
        # Where the pairs of entries fill XᵀX, each training set would spend more on its own.
        filled = batch.X.nnz**2 / batch.X.shape[0] > 4 * width**2 and len(batch) > 2 * width
        affordable = max(3 * batch.X.nnz, MODEST_NUMBERS // 2 if filled else 2**17)
    else:
        affordable = max(
            4 * len(batch) * (width + responses), MODEST_NUMBERS * (len(batch) > 2 * width)
        )
    if len(batch) > width + 1 and summaries <= affordable and memory.fits(summaries):
        return TallDesign(source, folds, seed)
    if LevelDesign.pays(source, folds) and (design := LevelDesign.read(source, folds, seed)):
        return design
    return WideDesign(source, folds, seed)
