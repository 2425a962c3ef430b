"""A fitted model: all that predicting, reporting and saving need, and none of the data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.losses.base import Loss
from shrinkage.losses.named import loss_named
from shrinkage.model.parts.bands import Bands
from shrinkage.model.parts.intervals import Covariance
from shrinkage.model.parts.kernels import KernelMap
from shrinkage.model.parts.lazy import Lazy, now
from shrinkage.model.parts.own_units import OwnUnits
from shrinkage.model.parts.path import Path, Tuning
from shrinkage.model.parts.profile import Profile
from shrinkage.model.parts.projection import Projection
from shrinkage.model.parts.results import Axes, DebiasedResult, Result
from shrinkage.model.parts.scorecard import Scorecard
from shrinkage.model.parts.survival import Survival
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.schema import Schema
from shrinkage.table.roles.classes import Classes
from shrinkage.terms.formula import Transform
from shrinkage.terms.spectra import Spectrum


@dataclass(frozen=True, eq=False)
class Training:
    """What the model remembers of its data."""

    schema: Schema
    targets: tuple[str, ...] | None
    one_dimensional: bool
    rows: int
    weight: float
    means: Vector  # of each term: they stand in for missing cells and unseen levels
    sds: Vector
    response_sds: Vector
    notes: tuple[str, ...]  # what was done to the data
    family: str = "gaussian"
    classes: Classes | None = None
    offsets: dict[str, str | None] = field(default_factory=dict)  # role → any column that plays it
    null_deviance: float | None = None  # of the fit with no terms, unless `response_sds` tell it
    # Where the folds go forward in time: the mean loss of predicting each from the past's mean.
    # For Cox's model, with any folds: the risk of a fit with no inputs.
    past_deviance: Vector | None = None
    units: str = ""  # of the target, where a report was given them
    failures: str | None = None  # the column beside the target, if that counts successes
    rates: bool = False  # the target was divided by its exposure, which became a weight
    exposures: Vector | None = None  # where all the terms are levels: that of each, and of all
    spectrum: Spectrum | None = None


@dataclass(frozen=True, eq=False)
class Predictions:
    """Some training rows' responses and their predictions, each (rows, responses)."""

    actual: Matrix
    predicted: Matrix
    held_out: bool
    weights: Vector | None = None  # None where all are the same
    scorecard: Scorecard | Lazy[Scorecard] | None = None  # of all the sampled rows
    sizes: Matrix | Lazy[Matrix] | None = None  # of their errors: the median, and then the mean

    @property
    def card(self) -> Scorecard | None:
        return now(self.scorecard)


@dataclass(frozen=True, eq=False)
class Model:
    method: str
    arguments: dict[str, Any]  # as they were given, where they can be written down
    training: Training
    terms: Index  # those of the schema's terms that the method has a coefficient for
    coef: Matrix  # (responses or classes, all the schema's terms or a kernel's anchors)
    intercept: Vector
    df: Vector
    deviance: Vector
    result: Result
    path: Path
    tuning: Tuning | None
    sample: Predictions
    uncertainty: Covariance | Bands | Lazy[Covariance | Bands] | None
    features: KernelMap | None = None
    projection: Projection | None = None
    cautions: tuple[str, ...] = field(default=())
    own_units: OwnUnits | None = None  # where the target is a log
    profile: Profile = field(default_factory=Profile)
    survival: Survival | None = None
    adjustments: dict[str, tuple[float, float]] = field(default_factory=dict)  # from, and to

    @property
    def is_learnt(self) -> bool:
        """Whether its terms are the entries of tables that the method found."""
        return isinstance(schema := self.training.schema, FormulaSchema) and schema.learnt

    @property
    def transform(self) -> Transform | None:
        """Of the target."""
        return self.own_units.transform if self.own_units else None

    @property
    def loss(self) -> Loss:
        return loss_named(self.training.family)

    @property
    def term_names(self) -> list[str]:
        names = self.training.schema.terms
        return (
            list(names) if len(self.terms) == len(names) else [names[term] for term in self.terms]
        )

    @property
    def estimates(self) -> Matrix:
        """(outputs, `terms`): the coefficients that are reported."""
        if isinstance(self.result, DebiasedResult):
            return self.result.coef
        return self.coef if len(self.terms) == self.coef.shape[1] else self.coef[:, self.terms]

    @property
    def target_names(self) -> tuple[str, ...]:
        count = len(self.df)
        return self.training.targets or (
            ("y",) if count == 1 else tuple(f"y{i}" for i in range(count))
        )

    @property
    def output_names(self) -> tuple[str, ...]:
        """Of the rows of `coef`: responses, or classes."""
        classes = self.training.classes
        return (
            tuple(map(str, classes.labels)) if classes and self.loss.coupled else self.target_names
        )

    def response_of(self, output: int) -> int:
        return 0 if self.loss.coupled else output

    @property
    def selected(self) -> Index:
        """The input columns with a coefficient that is not zero."""
        return np.bincount(self.training.schema.owners[self.coef.any(axis=0)]).nonzero()[0]

    @property
    def selected_inputs(self) -> set[str]:
        """The user's own columns from which those are made."""
        return {name for place in self.selected for name in self.training.schema.sources[place]}

    def shaped(self, values: Array, axis: int = 0) -> Any:
        """Without the responses' axis, if y had none. Classes keep theirs."""
        single = self.training.one_dimensional and values.shape[axis] == 1
        return values.take(0, axis) if single else values

    def findings(self) -> dict[str, tuple[Axes, Any]]:
        """The figures of the fit as users get them, each with its axes."""
        shared: Axes = ("responses",)
        found = [
            ("df", shared, self.df),
            ("rss" if self.loss.quadratic else "deviance", shared, self.deviance),
            *self.result.items(),
            *((name, (), value) for name, value in self.loss.findings().items()),
        ]
        return {
            name: (axes, self._plain(value) if "responses" in axes else value)
            for name, axes, value in found
        }

    def settings(self) -> dict[str, Vector]:
        """How complex the fit is, for each response: in the user's form, then in the method's."""
        count, argument = len(self.df), self.path.argument
        found = {name: value for name, _, value in self.result.items()} | {"df": self.df}
        names = [name for name in self.result.settings if name in found]
        if argument and (not names or self.arguments.get(argument) is not None):
            names.insert(0, argument)
            found.setdefault(argument, self.path.grid[self.points])
        return {name: np.broadcast_to(found[name], count) for name in names}

    @property
    def points(self) -> Index:
        """Each response's place on the path. The tuning grid may hold other paths too."""
        if self.tuning is None or self.tuning.arguments[:1] != (self.path.argument,):
            return np.zeros(len(self.df), int)
        tried, grid = self.tuning.grid.reshape(len(self.tuning.grid), -1)[:, 0], self.path.grid
        values = np.broadcast_to(tried[self.tuning.chosen], len(self.df))[:, None]
        with np.errstate(invalid="ignore"):  # a grid may hold infinity
            places: Index = np.where(grid == values, 0, np.abs(grid - values)).argmin(axis=1)
        return places

    def _plain(self, values: Array) -> Any:
        shaped = self.shaped(values)
        return shaped.item() if isinstance(shaped, np.generic) else shaped
