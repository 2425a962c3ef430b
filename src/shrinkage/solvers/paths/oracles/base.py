"""The smooth part of the objective: its gradient and curvature, however the data is held.

A lane is a fit to one of several training sets. B is flat: (coordinates × outputs, lanes).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.design.routes.swept import SweptDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import (
    Curvature,
)
from shrinkage.solvers.paths.fit import lengths

LEAST_SCREENED = 200  # terms: with fewer, all are worked on


class Oracle(ABC):
    """It works on `chosen` coordinates, of which the first is the intercept."""

    exact = True  # its curvature is that of the very point
    screens = False  # it may work on a few coordinates, and look at the others only now and then
    cheap = False  # its Hessians cost little to form and to cycle on
    is_spanned = False  # it selects among a spectrum's columns, which float32 cannot tell apart
    crawls = False  # coordinate descent has let most lanes down, so later fits do not wait for it
    rereads = False  # each sweep is a pass over a stream

    def __init__(self, coordinates: Coordinates, outputs: int) -> None:
        self.coordinates, self.outputs = coordinates, outputs
        self.chosen: Index = np.arange(len(coordinates))
        self.sets: Index = np.zeros(1, int)  # of each lane
        self.owners: Index | None = None  # of each coordinate, where a penalty has blocks

    def begin(self, sets: Index) -> None:
        self.sets = sets

    def select(self, chosen: Index) -> None:
        self.chosen = chosen

    @abstractmethod
    def gradient(self, B: Matrix, lanes: Index, single: bool, stale: Mask) -> Matrix:
        """−½ that of the loss. `single` allows float32, and `stale` lanes want new curvature."""

    @abstractmethod
    def curvature(self, accepted: Mask) -> Curvature:
        """For those lanes of the last sweep whose points were accepted."""

    def usual_changes(self, steps: Matrix) -> Vector:
        """About the root mean square change in η, over held-out rows too."""
        return lengths(steps)

    def largest_changes(self, steps: Array) -> Vector:
        """In any row's η. The steps are (coordinates, outputs, lanes)."""
        raise NotImplementedError

    def everywhere(self, B: Matrix, lanes: Index, single: bool) -> Matrix:
        """If it screens: `gradient`, on all the coordinates."""
        raise NotImplementedError


class OfRows(Oracle):
    def __init__(
        self,
        design: SweptDesign,
        trains: Sequence[Mask],
        scaling: Scaling,
        coordinates: Coordinates,
    ) -> None:
        super().__init__(coordinates, design.sample.batch.Y.shape[1])
        self.design, self.scaling, self.trains = design, scaling, np.transpose(trains)
        self.cells = np.asarray(self.trains.any(axis=1))

    def members(self, lanes: Index) -> Mask | None:
        """(cells, lanes), unless each lane has all the rows."""
        members: Mask = self.trains[:, self.sets[lanes]]
        return None if members[self.cells].all() else members

    def _kind(self, single: bool) -> type:
        return self.design.inexact_kind if single and not self.is_spanned else np.float64
