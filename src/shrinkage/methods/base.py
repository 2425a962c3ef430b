"""What a method must supply, and what it may."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design
from shrinkage.design.scaling import Scaling
from shrinkage.design.workspace import Workspace
from shrinkage.errors import ShrinkageWarning
from shrinkage.methods.axis import Axis
from shrinkage.model.intervals import Covariance
from shrinkage.model.kernels import KernelMap
from shrinkage.model.projection import Projection
from shrinkage.settings import CRITERIA, Settings
from shrinkage.solvers.fits import Fits as Fits


@dataclass(frozen=True, eq=False)
class Chosen:
    """The fit to all the rows, at the point that was chosen for each response."""

    design: Design
    problem: Problem
    grid: Array
    fits: Fits
    points: Index
    support: Index
    theta: Matrix  # (support, responses)
    rss: Vector

    def pick(self, along_path: Array) -> Vector:
        """Each response's entry of an array of shape (points, 1 or responses)."""
        picked: Vector = np.take_along_axis(along_path, self.points[None, :], axis=0)[0]
        return picked


@dataclass(frozen=True, eq=False)
class Description:
    """What a method reports beside its coefficients. The keys become fitted attributes."""

    each: dict[str, Array] = field(default_factory=dict)  # one for each response
    each_by_term: dict[str, Matrix] = field(default_factory=dict)  # (terms, responses)
    by_term: dict[str, Array] = field(default_factory=dict)  # the first axis is the terms
    shared: dict[str, Any] = field(default_factory=dict)
    covariance: Covariance | None = None
    projection: Projection | None = None
    features: KernelMap | None = None
    final: tuple[Matrix, Vector] | None = None  # β and intercepts, in place of the path's
    cautions: tuple[ShrinkageWarning, ...] = ()

    def with_responses(self, other: Self, taken: Mask) -> Self:
        """With some responses' terms and covariance taken from another path's description."""
        by_term = self.each_by_term.items()
        changes: dict[str, Any] = {
            "each_by_term": {
                name: np.where(taken, other.each_by_term[name], own) for name, own in by_term
            },
            "cautions": self.cautions + other.cautions,
        }
        if self.covariance and other.covariance:
            changes["covariance"] = self.covariance.with_responses(other.covariance, taken)
        return replace(self, **changes)


class Method(ABC):
    """A method's own settings. Subclasses are frozen dataclasses whose fields are its arguments."""

    name: ClassVar[str]
    criteria: ClassVar[tuple[str, ...]] = CRITERIA
    reference_coded: ClassVar[bool] = False  # a text column's first level has no term
    leaves_one_out: ClassVar[bool] = False  # in closed form, from its spectrum and penalties
    shared_point: ClassVar[bool] = False  # all the responses get the same complexity

    def __post_init__(self) -> None:
        """Reading the axes checks the arguments, before any data is read."""
        self.axes()

    def axes(self) -> tuple[Axis, ...]:
        """The argument that a path runs along, then any that needs a path for each value."""
        return ()

    def stage(self, workspace: Workspace, settings: Settings) -> tuple[Design, Scaling]:
        design = workspace.design
        return design, workspace.scaling(settings, design, self.reference_coded)

    def work(self, design: Design) -> float:
        """Roughly the operations in one path: whether it is worth a thread."""
        return design.work

    def grid(self, whole: Problem) -> Array:
        """The automatic grid, simplest first."""
        return np.zeros(1)

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        """More points for an automatic grid, given each response's best so far."""
        return grid[:0]

    def second_grid(self, workspace: Workspace, settings: Settings) -> Vector:
        """The automatic grid of the second argument."""
        raise NotImplementedError

    def second_further(self, start: Vector, grid: Vector, best: Index) -> Vector:
        """More values of the second argument, given its grid as it began and as it is."""
        return grid[:0]

    @abstractmethod
    def path(self, problem: Problem, grid: Array) -> Fits: ...

    def describe(self, chosen: Chosen) -> Description:
        return Description()
