"""What a loss must supply."""

from abc import ABC, abstractmethod
from dataclasses import fields
from typing import Any, ClassVar, Literal

import numpy as np

from shrinkage.arrays import Array, Mask, Vector
from shrinkage.losses.distributions import Distribution, Shifted
from shrinkage.losses.links import Identity, Link, Log, Softmax


class Loss(ABC):
    """A unit deviance ℓ(y, η). Subclasses are frozen dataclasses whose fields are its arguments.

    In each method η is (rows, outputs, fits) and y is (rows, outputs, 1), in float32 or float64.
    """

    family: ClassVar[str]
    link: ClassVar[Link] = Identity()
    quadratic: ClassVar[bool] = False  # then summaries of the rows are all that a fit needs
    # y then holds their indicators, or if they are ordered their places.
    classes: ClassVar[Literal["two", "many", "ordered"] | None] = None
    known_dispersion: ClassVar[bool] = False
    per_exposure: ClassVar[bool] = False  # y/exposure is fitted, with the exposure as its weight
    exponential: ClassVar[bool] = True  # at any one η, the residual is a multiple of y − μ
    scale_free: ClassVar[bool] = True  # under a log link, an offset can be divided out of y
    has_levels: ClassVar[bool] = False  # its arguments move with η, so they hold the intercept
    listed: ClassVar[bool] = False  # its one argument is several numbers
    robust: ClassVar[bool] = False  # η is in y's own units, and a wild y pulls no harder than any
    smooth: ClassVar[bool] = True  # and so for Newton's method; otherwise a linear programme
    additive: ClassVar[bool] = True  # a sum over the rows; otherwise Cox's, which has no intercept
    unstreamable: ClassVar[str] = ""  # why all the rows must be in memory at once, if they must
    ratio: ClassVar[str] = ""  # what exp(β) is called, if it means something
    words: ClassVar[tuple[str, ...]] = ()  # what its argument may be, if not a number
    requirement: ClassVar[str] = ""  # of y, to follow "needs"

    @property
    def name(self) -> str:
        """As the argument `family` spells it."""
        if not vars(self):
            return self.family
        own = (getattr(self, each.name) for each in fields(self))  # type: ignore[arg-type]
        values = [x for each in own if each is not None for x in (each if self.listed else [each])]
        given = [value if isinstance(value, str) else f"{value:.15g}" for value in values]
        return f"{self.family}({', '.join(given)})" if given else self.family

    @property
    def coupled(self) -> bool:
        """Whether the curvature h stands for diag(h) − hhᵀ over the outputs."""
        return isinstance(self.link, Softmax)

    @property
    def several(self) -> bool:
        """Whether there may be more classes than two."""
        return self.classes in ("many", "ordered")

    @property
    def logarithmic(self) -> bool:
        """Whether η is the log of the mean, so that an exposure makes sense."""
        return isinstance(self.link, Log)

    def scale_of_coefficients(self, outcome: str) -> str:
        """A sentence for the summary, or nothing. `outcome` is a class, or "the mean"."""
        scale = self.link.scale
        return scale and f"Coefficients are on the scale of the {scale} of {outcome}."

    def distribution(self, y: Vector) -> Distribution:
        """Of such a y about its mean, for prediction intervals."""
        return Shifted()

    def impossible(self, y: Array) -> Mask:
        """False for NaN, which is a gap."""
        return np.zeros(y.shape, bool)

    def mean(self, eta: Array) -> Array:
        return self.link.inverse(eta)

    def level(self, y: Vector, weights: Vector) -> float:
        """The one η that fits all these rows best."""
        return float(self.link(np.maximum(np.average(y, weights=weights), 1e-300)))

    def level_beside(self, offset: Vector, y: Vector, weights: Vector) -> float:
        """The intercept of the null model that keeps this offset."""
        return self.level(y - offset, weights)

    @property
    def is_settled(self) -> bool:
        """False while it has an argument that is to be found from the data."""
        return True

    def guess(self, y: Vector) -> float:
        """A rough `level`, which needs no such argument."""
        return float(self.link(np.median(y) if self.robust else y.mean()))

    def settled(self, eta: Vector, y: Vector, weights: Vector) -> "Loss":
        """With that argument as these rows would have it, were they fitted by this η."""
        return self

    def for_null(self, y: Vector, weights: Vector, offset: Vector) -> "Loss":
        """That under which a fit with no inputs is judged."""
        return self

    def shifted(self, by: float) -> "Loss":
        """If it `has_levels`: the same, for an η that is greater by so much."""
        raise NotImplementedError

    def findings(self) -> dict[str, Any]:
        """Its arguments that become fitted attributes."""
        return {}

    def remark(self) -> str:
        """On those, for the summary."""
        return ""

    def unit(self, spread: float) -> float:
        """A change in η that matters, where y has this robust deviation."""
        return 1.0

    @abstractmethod
    def value(self, eta: Array, y: Array) -> Array:
        """ℓ, whose sum over the outputs is the row's."""

    @abstractmethod
    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """The residual −ℓ′/2 and the curvature ℓ″/2, as new arrays: y − η and 1 if squared."""

    def spread(self, mean: Array) -> Array:
        """What the standard deviation of y is in proportion to."""
        return np.ones_like(mean)

    def information(self, eta: Array) -> Array:
        """The curvature that is expected at η, from which standard errors come."""
        return self.derivatives(eta, self.mean(eta))[1]
