"""The loss as a function of the coordinates: its slope at many points, and its curvature there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.design.problems.objective import Objective
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import Curvature, Formed, Implicit
from shrinkage.design.sweeps.rows import Rows
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.solvers.newton.tolls import lengths

ANCHORS = 12
SPACING = 0.4  # along a path, between the places where Hessians are formed
STILL = 0.02  # a step too short to change a diagonal much
WORTH_SINGLE = 50_000  # entries


class Surface(ABC):
    exact: bool  # whether its curvature is that of the very point
    rereads = False  # each sweep is a pass over a stream, and so is worth more arithmetic

    @abstractmethod
    def sweep(self, B: Matrix, lanes: Index, rough: bool, stale: Mask) -> Matrix:
        """−½ the gradient. `rough` allows float32, and `stale` lanes ask for new curvature."""

    @abstractmethod
    def curvature(self, accepted: Mask) -> Curvature:
        """For those lanes of the last sweep whose points were accepted."""


class Held(Surface):
    """Rows in memory, few enough to multiply by again and again."""

    exact = True

    def __init__(self, rows: Rows, single: bool) -> None:
        self.rows, self._single = rows, single and rows.Z.size + 8 * len(rows.y) >= WORTH_SINGLE

    @property
    def steering(self) -> Rows:
        return self.rows.single if self._single else self.rows

    def sweep(self, B: Matrix, lanes: Index, rough: bool, stale: Mask) -> Matrix:
        rows = self.steering if rough else self.rows
        residual, self._h = rows.slopes(B.reshape(rows.Z.shape[1], -1, len(lanes)))
        with np.errstate(over="ignore", invalid="ignore"):
            return rows.back(residual).reshape(B.shape)

    def curvature(self, accepted: Mask) -> Curvature:
        curvature = Implicit(self.rows, self._h, self._single)
        return curvature if accepted.all() else curvature.of(accepted)


@dataclass(frozen=True, eq=False)
class Known:
    """What the last sweeps of all the rows found. A fold's sums are these, less its test rows'."""

    B: Matrix
    gradient: Matrix
    formed: Formed

    def of(self, lanes: Index) -> "Known":
        return Known(self.B[:, lanes], self.gradient[:, lanes], self.formed.of(lanes))


class Swept(Surface):
    """Rows that are dear to go through, so that Hessians are formed, seldom and in few lanes."""

    exact = False

    def __init__(
        self, problem: Objective, coordinates: Coordinates, known: Known | None = None
    ) -> None:
        self.problem, self.coordinates = problem, coordinates
        self._known = known if problem.loss.additive else None
        self.rereads = problem.design.rereads
        self.formed: Formed | None = None  # with a place for every lane
        self._new: Formed | None = None
        self._own: Matrix | None = None  # each lane's diagonal

    def sweep(self, B: Matrix, lanes: Index, rough: bool, stale: Mask) -> Matrix:
        self._lanes, self._new = lanes, None
        if (known := self._known) is not None:
            self._known, self._swept = None, B.copy()
            return self._by_difference(known, B)
        if self.formed is None:
            places, stale, self._swept = _along(B), np.ones(len(lanes), bool), B.copy()
        else:
            places = self.formed.places
        moved, self._swept[:, lanes] = lengths(B - self._swept[:, lanes]), B
        if not stale.any():
            is_still = self._own is not None and moved.max() < STILL
            return self._sums(B, B[:, :0], self.problem.train, rough, not is_still)[0]
        if self.formed is not None and len(lanes) == len(places):
            self.formed = self.formed.moved_to(places := _along(B))
        # Hessians need lie no closer together than the lanes still move.
        spacing = SPACING * np.sqrt(self.problem.free_outputs) / (8 if self.rereads else 1)
        spacing = max(spacing, moved.max() / 2)
        self._curved = curved = np.flatnonzero(stale)[_spaced(B[:, stale], spacing)]
        one_lam = (", or one ", Argument("lam")) * (len(curved) > 1)
        fewer = Message("Use fewer columns, or pass the data in memory", *one_lam, ".")
        memory.require(
            3 * len(curved) * len(B) ** 2, f"The curvature of {len(B):,} coefficients", fewer
        )
        gradient, *matrices = self._sums(B, B[:, curved], self.problem.train, rough)
        self._new = Formed(places[lanes[curved]], tuple(matrices), B[:, curved], places)
        return gradient

    def curvature(self, accepted: Mask) -> Curvature:
        if (new := self._new) is not None and (sound := accepted[self._curved]).any():
            matrices = tuple(compress(new.matrices, sound))
            new = Formed(new.anchors[sound], matrices, new.points[:, sound], new.places)
            self.formed = new if self.formed is None else new.beside(self.formed)
        assert self.formed is not None
        return replace(self.formed, own=self._own).of(self._lanes).of(accepted)

    def _by_difference(self, known: Known, B: Matrix) -> Matrix:
        problem, whole = self.problem, known.formed
        others = problem.whole.train & ~problem.train
        self.formed, gradient = whole, known.gradient
        if others.any():
            less, *matrices = self._sums(known.B, whole.points, others, True, False)
            matrices = [a - b for a, b in zip(whole.matrices, matrices, strict=True)]
            self.formed, gradient = replace(whole, matrices=tuple(matrices)), gradient - less
        return gradient - self.formed.times(B - known.B)

    def _sums(
        self, B: Matrix, curved: Matrix, cells: Mask, rough: bool, diagonal: bool = True
    ) -> list[Matrix]:
        design, shape = self.problem.design, (len(self.coordinates), self.problem.outputs)
        job = partial(
            jobs.both, B.reshape(*shape, -1), curved.reshape(*shape, curved.shape[1]), diagonal
        )
        gradient, own, *matrices = design.total_of(
            job,
            self.coordinates,
            cells,
            outputs=shape[1] * min(B.shape[1], ANCHORS),
            kind=np.float32 if rough and design.fits_single else np.float64,
            least_rows=8 * len(B) if curved.size else shape[0] // 4,
        )
        if own is not None:
            self._own = np.zeros_like(self._swept) if self._own is None else self._own
            self._own[:, self._lanes] = own.reshape(B.shape)
        return [gradient.reshape(B.shape), *matrices]


def _along(B: Matrix) -> Vector:
    """Each lane's distance from the first, along the path. No two are quite the same."""
    steps = lengths(np.diff(B, axis=1))
    return np.append(0, np.cumsum(np.nan_to_num(steps, posinf=0).clip(1e-6, 1e3)))


def _spaced(B: Matrix, spacing: float) -> Index:
    places = _along(B)
    if places[-1] < spacing / 20:
        return np.array([len(places) // 2])
    wanted = np.linspace(0, places[-1], min(int(np.ceil(places[-1] / spacing)) + 1, ANCHORS))
    return np.unique(np.abs(places - wanted[:, None]).argmin(axis=1))
