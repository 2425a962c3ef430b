"""The losses of held-out rows, bounded so that a wild row cannot decide between the fits."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Array
from shrinkage.design.routes.swept import SweptDesign
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.rows import EtaOf, Rows
from shrinkage.losses import metrics

WILD = 10  # robust deviations of y: a larger error is left out of the standard error
FARTHEST = 1e4  # such deviations: the loss of a y beyond would round the other rows' away
MOST_SURPRISE = -2 * np.log(1e-5)  # of a class, as in cv.glmnet


@dataclass(frozen=True, eq=False)
class RowLosses:
    """It travels to workers, so it holds no data."""

    metric: str | None  # None for the loss itself
    eta_of: EtaOf
    centre: float  # under a robust loss, y's median and robust deviation
    spread: float

    @classmethod
    def of(
        cls, metric: str | None, design: SweptDesign, coordinates: Coordinates, eta_of: EtaOf
    ) -> Self:
        return cls(metric, eta_of, design.origin - coordinates.origin, design.spread)

    def __call__(self, rows: Rows) -> tuple[Array, Array]:
        """Each row's loss in each fit; and the same with 0 where a robust loss finds y wild."""
        eta, loss = rows.held_out(self.eta_of), rows.loss
        if loss.robust:
            values = metrics.of_rows(self.metric, loss, eta, self._winsorised(rows, eta))
            return values, values * (np.abs(rows.y - eta) <= WILD * self.spread)
        values = metrics.of_rows(self.metric, loss, eta, rows.y)
        if loss.classes:  # a fit that separates them is certain, and one miss would outweigh all
            values = np.minimum(values, MOST_SURPRISE)
        return values, values

    def _winsorised(self, rows: Rows, eta: Array) -> Array:
        """The loss is straight out there, so moving y in takes the same from every fit's."""
        centre = self.centre + (0 if rows.offset is None else rows.offset)
        reach = FARTHEST * self.spread
        if np.abs(rows.y - centre).max() <= reach:
            return rows.y
        # The bounds give way to a fit that does predict such values.
        low = np.minimum(centre - reach, eta - reach / 2)
        high = np.maximum(centre + reach, eta + reach / 2)
        return np.minimum(np.maximum(rows.y, low), high)
