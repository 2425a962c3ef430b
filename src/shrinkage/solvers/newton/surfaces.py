"""The loss as a function of the coordinates: its slope at many points, and its curvature there."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.design.problems.objective import Objective
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import Curvature, Formed, Implicit
from shrinkage.design.sweeps.rows import Rows
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory

ANCHORS = 12
WORTH_SINGLE = 50_000  # entries


class Surface(ABC):
    exact: bool  # whether its curvature is that of the very point

    @abstractmethod
    def sweep(self, B: Matrix, lanes: Index, rough: bool, stale: bool) -> Matrix:
        """−½ the gradient. `rough` allows float32, and `stale` asks for new curvature."""

    @abstractmethod
    def curvature(self, accepted: Mask) -> Curvature:
        """For those lanes of the last sweep whose points were accepted."""


class Held(Surface):
    """Rows in memory, few enough to multiply by again and again."""

    exact = True

    def __init__(self, rows: Rows, single: bool) -> None:
        self.rows, self._single = rows, single and rows.Z.size >= WORTH_SINGLE

    def sweep(self, B: Matrix, lanes: Index, rough: bool, stale: bool) -> Matrix:
        rows = self.rows.single if rough and self._single else self.rows
        residual, self._h = rows.slopes(B.reshape(rows.Z.shape[1], -1, len(lanes)))
        with np.errstate(over="ignore", invalid="ignore"):
            return rows.back(residual).reshape(B.shape)

    def curvature(self, accepted: Mask) -> Curvature:
        curvature = Implicit(self.rows, self._h, self._single)
        return curvature if accepted.all() else curvature.of(accepted)


class Swept(Surface):
    """Rows that are dear to go through, so that Hessians are formed, seldom and in few lanes."""

    exact = False

    def __init__(
        self, problem: Objective, coordinates: Coordinates, formed: Formed | None = None
    ) -> None:
        self.problem, self.coordinates, self.formed = problem, coordinates, formed
        self._new: dict[int, Matrix] = {}

    def sweep(self, B: Matrix, lanes: Index, rough: bool, stale: bool) -> Matrix:
        curved = np.empty(0, int)
        if stale or self.formed is None:
            curved = np.unique(np.linspace(0, len(lanes) - 1, ANCHORS).round().astype(int))
            fewer = Message(
                "Use fewer columns, or pass the data in memory, or one ", Argument("lam"), "."
            )
            memory.require(
                3 * len(curved) * len(B) ** 2, f"The curvature of {len(B):,} coefficients", fewer
            )
        width = len(self.coordinates)
        gradient, *matrices = self.problem.total_of(
            partial(jobs.slopes, B.reshape(width, -1, len(lanes)), curved),
            self.coordinates,
            outputs=B.size // width,
            kind=np.float32 if rough and self.problem.design.fits_single else np.float64,
            least_rows=8 * len(B) if len(curved) else width // 4,
        )
        self._places: Vector = lanes.astype(float)
        self._new = dict(zip(curved.tolist(), matrices, strict=True))
        flat: Matrix = gradient.reshape(B.shape)
        return flat

    def curvature(self, accepted: Mask) -> Curvature:
        new = {lane: matrix for lane, matrix in self._new.items() if accepted[lane]}
        if new:
            formed = Formed(self._places[list(new)], tuple(new.values()), self._places)
            self.formed = formed.beside(self.formed, self._places[accepted])
        assert self.formed is not None
        return replace(self.formed, places=self._places[accepted])
