"""What a method must supply, and what it may."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, at_points
from shrinkage.catalogue import title_of
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design
from shrinkage.design.scaling import Scaling
from shrinkage.design.workspace import Workspace
from shrinkage.errors import ShrinkageWarning
from shrinkage.messages import Argument, Message
from shrinkage.methods.axis import Axis
from shrinkage.model.parts.intervals import Covariance
from shrinkage.model.parts.kernels import KernelMap
from shrinkage.model.parts.projection import Projection
from shrinkage.model.parts.results import Result
from shrinkage.penalties.base import Penalty
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.penalties.ridge import RidgePenalty
from shrinkage.runtime.once import once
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
    deviance: Vector
    compared: bool = False  # with other methods

    def pick(self, along_path: Array) -> Vector:
        """Each response's entry of an array of shape (points, 1 or responses)."""
        picked: Vector = at_points(along_path, self.points)
        return picked

    @property
    def lams(self) -> Vector:
        assert self.fits.lams is not None
        return self.pick(self.fits.lams)

    def size_under(self, penalty: ElasticNetPenalty | RidgePenalty) -> Vector:
        scaling, support = self.problem.scaling, self.support
        theta = self.theta * ~scaling.kept[support, None]
        theta *= 1 if penalty.emphasis is None else penalty.emphasis[support]
        sizes = penalty.size(theta, np.sqrt(scaling.factors[support]))
        total: Vector = sizes.reshape(len(self.points), -1).sum(axis=1)  # over the classes
        return total


@dataclass(frozen=True, eq=False)
class Description:
    """What a method reports beside its coefficients. Arrays run over all the terms."""

    result: Result = field(default_factory=Result)
    covariance: Covariance | None = None
    projection: Projection | None = None
    features: KernelMap | None = None
    final: tuple[Matrix, Vector] | None = None  # β and intercepts, in place of the path's
    cautions: tuple[ShrinkageWarning, ...] = ()

    def with_responses(self, other: Self, taken: Mask) -> Self:
        """With some responses' figures taken from another path's description."""
        own, theirs = self.covariance, other.covariance
        return replace(
            self,
            result=self.result.with_responses(other.result, taken),
            covariance=own.with_responses(theirs, taken) if own and theirs else own,
            cautions=self.cautions + other.cautions,
        )


@dataclass(frozen=True, eq=False)
class Room:
    """What a comparison has to offer a method."""

    workspace: Workspace
    settings: Settings
    outer_rows: int  # in the smallest training set
    inner_rows: int  # and in the smallest within one


@dataclass(frozen=True, eq=False)
class Verdict:
    """The method that a comparison is to run, if any, and why if it is not the one named."""

    method: "Method | None"
    note: str = ""


class Method(ABC):
    """A method's own settings. Subclasses are frozen dataclasses whose fields are its arguments."""

    name: ClassVar[str]
    criteria: ClassVar[tuple[str, ...]] = tuple(name for name in CRITERIA if name != "alo")
    any_family: ClassVar[bool] = False  # and not squared error alone
    exact_quantiles: ClassVar[bool] = False  # its fit to a quantile is a linear programme
    instead: ClassVar[str] = "ridge"  # for other families, if not
    reference_coded: ClassVar[bool] = False  # a text column's first level has no term
    leaves_one_out: ClassVar[bool] = False  # in closed form, from its spectrum and penalties
    learns_terms: ClassVar[bool] = False  # from the raw columns, so that it has no `path`
    shared_point: ClassVar[bool] = False  # all the responses get the same complexity

    def __post_init__(self) -> None:
        """Reading the axes checks the arguments, before any data is read."""
        self.checked_axes  # noqa: B018

    @once
    def checked_axes(self) -> tuple[Axis, ...]:
        return self.axes()

    def axes(self) -> tuple[Axis, ...]:
        """The argument that a path runs along, then any that needs a path for each value."""
        return ()

    def tunable_by(self) -> tuple[str, ...]:
        """Those of its `criteria` that suit its arguments."""
        return self.criteria

    def has_closed_leave_one_out(self) -> bool:
        return self.leaves_one_out

    def responses_share_point(self) -> bool:
        return self.shared_point

    def squared_only(self) -> tuple[Argument, ...]:
        """Those of its arguments, as they were given, that no other loss can honour."""
        return ()

    def require_suited(self, settings: Settings) -> None:
        """Refuse any shared argument that it cannot honour."""
        return

    def stage(self, workspace: Workspace, settings: Settings) -> tuple[Design, Scaling]:
        design = workspace.under_loss
        scaling = workspace.scaling(settings, design, self.reference_coded)
        return design, self.structured(scaling, workspace)

    def structured(self, scaling: Scaling, workspace: Workspace) -> Scaling:
        """With whatever its arguments say of particular columns."""
        return scaling

    def work(self, design: Design) -> float:
        """Roughly the operations in one path: whether it is worth a thread."""
        return design.work

    def grid(self, whole: Problem) -> Array:
        """The automatic grid, simplest first."""
        return np.zeros(1)

    def further(self, whole: Problem, grid: Array, best: Index) -> Array:
        """More points for an automatic grid, given each response's best so far."""
        return grid[:0]

    def promises_more(self, whole: Problem, fits: Callable[[], Fits], risk: Matrix) -> bool:
        """Whether an automatic grid should grow, although its best point so far is inside it."""
        return False

    def ends_at_saturation(self) -> bool:
        """Whether a fit that all but separates the training rows leaves no better one to come."""
        return True

    def ends_once_turned(self, whole: Problem) -> bool:
        """Whether a risk that has clearly risen will not fall again."""
        return False

    def penalty_along(self) -> Callable[[Problem], Penalty] | None:
        """What gives a training set's penalty, if `path` only solves for it at each λ."""
        return None

    def scout(self, whole: Problem) -> "Method | None":
        """A far quicker method with nearly the same risk, to find where the best point is."""
        return None

    def grid_around(self, whole: Problem, best: Array) -> Array:
        """The automatic grid, given each response's best value by the scout."""
        raise NotImplementedError

    def second_grid(self, workspace: Workspace, settings: Settings) -> Vector:
        """The automatic grid of the second argument."""
        raise NotImplementedError

    def second_further(self, start: Vector, grid: Vector, best: Index) -> Vector:
        """More values of the second argument, given its grid as it began and as it is."""
        return grid[:0]

    @abstractmethod
    def path(self, problem: Problem, grid: Array) -> Fits: ...

    def in_folds(self, design: Design, scaling: Scaling, fits: Callable[[], Fits]) -> "Method":
        """The method for the folds, if that depends on how the fit to all the rows went."""
        return self

    def describe(self, chosen: Chosen) -> Description:
        return Description()

    def suited(self, room: Room) -> Verdict:
        """Asked of a method that a comparison was given by name."""
        return Verdict(self)

    def unless_too_wide(self, room: Room, rows: int) -> Verdict:
        """For a method that fits all the terms with no penalty."""
        terms = int(self.stage(room.workspace, room.settings)[1].used.sum())
        if terms + room.settings.fit_intercept < rows:
            return Verdict(self)
        return self.left_out(f"{terms:,} terms are too many for a training set of {rows:,} rows.")

    def left_out(self, reason: str) -> Verdict:
        return Verdict(None, Message(f"Left out {title_of(self.name)} ({self.name}): ", reason))
