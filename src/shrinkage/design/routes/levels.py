"""A tall table with many levels: summaries that stay sparse, in memory, streamed or on Dask."""

from functools import partial

import numpy as np

from shrinkage.arrays import BLOCK_NUMBERS, Mask, Matrix
from shrinkage.design.folds import Folds
from shrinkage.design.problems import base as problems
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.levels import LevelProblem
from shrinkage.design.routes.base import Design
from shrinkage.design.routes.precise import SparseRows, Triangles
from shrinkage.design.routes.tall import SummarisedDesign
from shrinkage.design.sample import Sample
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.levels import LevelMoments, level_moments, most_numbers
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.design.summaries.summarise import Summaries, Summariser
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.runtime import memory
from shrinkage.table.encoding.survey import FEWER_LEVELS
from shrinkage.table.source import Source

SPARE_SUMMARIES = 8  # bundles, and training sets in progress
SETS_A_STREAM = 5  # of a summary for each cell: the total, and the sums on their way to it


class LevelDesign(SummarisedDesign[LevelMoments]):
    def __init__(
        self, source: Source, folds: Folds, seed: int, summaries: Summaries[LevelMoments]
    ) -> None:
        width = len(source.schema.terms)
        small = width <= problems.LARGE_RANK and memory.fits(_held(folds) * width**2)
        by_triangles = source.loaded is None and small
        precise = Triangles(source, folds) if by_triangles else SparseRows(source, folds, seed)
        super().__init__(source, folds, summaries, precise)
        self._seed = seed
        self._size = max(each.gram.size for each in summaries.by_cell.values())

    @classmethod
    def read(cls, source: Source, folds: Folds, seed: int) -> "LevelDesign | None":
        """None if a stream's rows are not as the source took them to be."""
        memory.require(
            _held(folds) * _room(source),
            f"The summaries of {len(source.schema.terms):,} terms in {folds.cells} folds",
            FEWER_LEVELS,
        )
        total = source.first_total if source.loaded is None else source.total
        summaries = total(_summariser(source, folds, seed))
        return None if summaries is None else cls(source, folds, seed, summaries)

    @staticmethod
    def pays(source: Source, folds: Folds) -> bool:
        """Whether rows that are in memory are quicker to tune on once they are summarised."""
        batch = source.loaded
        assert batch is not None
        schema = source.schema
        if not (schema.sparse and source.target.loss.quadratic) or len(schema.word_terms):
            return False
        room = _room(source)
        small = (folds.cells + SPARE_SUMMARIES) * room <= 16 * batch.X.nnz
        return len(batch) > 2 * batch.X.shape[1] and small and memory.fits(_held(folds) * room)

    @property
    def work(self) -> float:
        return 1000.0 * self._size

    def problem(self, train: Mask, scaling: Scaling) -> Problem:
        moments = self._moments.of(train)
        margins, share = moments.margins, self.share(moments.margins)
        precise = partial(self._precise.problem, train, scaling, share)
        # Centring the count of a level that has nearly all the weight would cancel its digits.
        cancels = moments.gram.centring**2 > MOST_CONDITION * margins.squares[: margins.width]
        if scaling.kept.any() or np.any(cancels & scaling.varying(margins)):
            return precise()
        return self._with_rows(LevelProblem(moments, scaling, share, precise), train)

    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        return self._rss(self._moments.of(test), problem, path, test)

    def refolded(self, folds: Folds) -> Design:
        job = _summariser(self.source, folds, self._seed)
        summaries = self.source.total(job, "refits without rows of high leverage")
        return LevelDesign(self.source, folds, self._seed, summaries)


def _summariser(source: Source, folds: Folds, seed: int) -> Summariser[LevelMoments]:
    schema, draw = source.schema, partial(Sample.drawn, seed=seed, copy=source.loaded is None)
    numbers = BLOCK_NUMBERS * len(schema.terms) // schema.row_numbers  # were the block dense
    return Summariser(partial(level_moments, schema.numeric_terms), folds.label, draw, numbers)


def _room(source: Source) -> int:
    responses = source.loaded.Y.shape[1] if source.loaded else len(source.targets or "y")
    return most_numbers(source.schema, source.row_count(), responses)


def _held(folds: Folds) -> int:
    return SETS_A_STREAM * folds.cells + SPARE_SUMMARIES
