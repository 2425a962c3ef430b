"""What principal components and partial least squares share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.arguments import (
    Counts,
)
from shrinkage.arrays import CACHED_NUMBERS, Array, Index, Matrix, Vector, column_squares, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import inputs_of
from shrinkage.errors import RankWarning, counted
from shrinkage.messages import Argument
from shrinkage.methods import axis
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description, Fits, Method
from shrinkage.model.parts.projection import Projection
from shrinkage.model.parts.results import ComponentsResult
from shrinkage.runtime.device_array import fetched
from shrinkage.runtime.threads import parallel_map

CALIBRATION_NUMBERS = 5 * 10**5  # Q's limit comes from at most this many cells, or 1,000 rows
REACH = 1.5  # of the best count
FALLING = 0.98  # of the risk, from one quarter of the grid to the next


@dataclass(frozen=True, eq=False)
class ComponentMethod(Method):
    n_components: Counts = None

    any_family = exact_quantiles = True

    def axes(self) -> tuple[Axis, ...]:
        return (axis.count("n_components", self.n_components),)

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        """The risk is rough, so the grid reaches half as far again as the best count."""
        last = min(self.growth(whole) * grid[-1], whole.most_rank)
        return np.arange(grid[-1] + 1, last + 1) if REACH * best.max() > grid[-1] else grid[:0]

    def promises_more(self, whole: Problem, fits: Callable[[], Fits], risk: Matrix) -> bool:
        """Whether the risk has risen from its dip and is falling again."""
        if not (quarter := len(risk) // 4):
            return False
        last, before = risk[-quarter:].min(axis=0), risk[-2 * quarter : -quarter].min(axis=0)
        return bool(np.any(last < FALLING * before))

    def ends_at_saturation(self) -> bool:
        """More components change the direction that separates the classes, often for the better."""
        return False

    def growth(self, whole: Problem) -> int:
        """The factor by which a grid that is too short grows."""
        return 2


def describe_components(
    chosen: Chosen,
    rotation: Matrix,
    loadings: Matrix,
    squares: Vector,
    result: Callable[[Matrix, Vector], ComponentsResult],
) -> Description:
    """`squares` are those of the scores, for the components in use.

    `result` is given the loadings and the shares of variance explained.
    """
    problem, asked, made = inputs_of(chosen.problem), chosen.grid[chosen.points], len(squares)
    rows = problem.margins.rows
    variances = squares / problem.margins.weight * rows / max(rows - 1, 1)
    projection = Projection(problem.units, problem.live, rotation, loadings, variances, rows)
    sample = chosen.design.sample.batch[
        : max(CALIBRATION_NUMBERS // max(problem.margins.width, 1), 1000)
    ]
    blocks = sample.blocks(numbers=max(CACHED_NUMBERS, rotation.size // 16))
    measures = parallel_map(
        lambda block: fetched(projection.measure(block.device_dense())),
        blocks,
        len(sample) * rotation.size,
    )
    scores, t2, q = map(np.concatenate, zip(*measures, strict=True))
    cautions: tuple[RankWarning, ...] = ()
    if asked.max() > made:
        past = (
            " is past the rank of the data, or past where any of y is left to explain. "
            f"The fit stops at {counted(made, 'component')}: it is least squares."
        )
        cautions = (RankWarning(Argument("n_components", int(asked.max())), past),)
    explained = ratio(squares * column_squares(loadings), problem.diagonal.sum())
    return Description(
        result(on_all_terms(problem, loadings), explained),
        projection=projection.calibrated(scores, t2, q, sample.row_weights),
        cautions=cautions,
    )


def on_all_terms(problem: Problem, live_values: Array) -> Array:
    if len(live_values) == problem.margins.width:
        return live_values
    values = np.zeros((problem.margins.width, *live_values.shape[1:]))
    values[problem.live] = live_values
    return values


def signs_of(directions: Matrix) -> Vector:
    """±1 to make each direction's largest entry positive, so that every route agrees."""
    if not directions.size:
        return np.ones(directions.shape[1])
    return np.where(directions.max(axis=0) >= -directions.min(axis=0), 1.0, -1.0)
