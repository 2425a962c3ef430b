"""Which oracle suits the rows."""

from collections.abc import Sequence

import numpy as np

from shrinkage.arrays import Mask, is_sparse
from shrinkage.design.routes.swept import SweptDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.solvers.paths.oracles.base import LEAST_SCREENED, Oracle
from shrinkage.solvers.paths.oracles.rows import ByRows
from shrinkage.solvers.paths.oracles.sweeps import MOST_FORMED, BySweeps, may_have_pattern

MOST_SCATTERED, MOST_PAIRS = 6000, 5e6  # the same, of sparse rows with so few pairs of entries
LANE_NUMBERS = 16  # for each coefficient of a training set: its weights, gradients and steps
TALL = 5  # rows a coordinate


def forms_hessians(design: SweptDesign, coordinates: int) -> bool:
    """Whether that beats multiplying by the rows."""
    is_scattered = design.entries**2 <= MOST_PAIRS * design.margins.rows and may_have_pattern(
        design
    )
    most = MOST_SCATTERED if is_scattered and memory.fits(2 * coordinates**2) else MOST_FORMED
    return design.held is None or (
        design.margins.rows >= TALL * coordinates
        and design.loss.smooth
        and (design.loss.additive or not is_sparse(design.held.X) or coordinates < 50)
        and coordinates * design.sample.batch.Y.shape[1] <= most
    )


def oracle_of(
    design: SweptDesign,
    trains: Sequence[Mask],
    scaling: Scaling,
    coordinates: Coordinates,
    screens: bool = False,
) -> Oracle:
    if forms_hessians(design, len(coordinates)):
        return BySweeps(design, trains, scaling, coordinates)
    outputs = 1 if design.loss.quadratic else design.sample.batch.Y.shape[1]
    _require_room(design, len(coordinates) * outputs, len(trains))
    oracle = ByRows(design, trains, scaling, coordinates)
    oracle.is_spanned = screens and design.sample.is_spanned
    least = MOST_FORMED if oracle.is_spanned else LEAST_SCREENED  # the strong rule fails on spectra
    by_columns = design.store(scaling) is not None or design.may_copy(np.float64)
    oracle.screens = screens and len(coordinates) > least and by_columns
    return oracle


def _require_room(design: SweptDesign, coefficients: int, sets: int) -> None:
    copies = 3 if design.is_small else 0.5  # only a small table is kept in float64, and by folds
    memory.require(
        copies * design.entries + LANE_NUMBERS * coefficients * sets,
        f"The paths of {coefficients:,} coefficients",
        Message("Use fewer columns, or a smaller ", Argument("cv"), "."),
    )
