"""A fitted model: all that predicting, reporting and saving need, and none of the data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.model.intervals import Covariance, ErrorQuantiles
from shrinkage.model.kernels import KernelMap
from shrinkage.model.path import Path, Tuning
from shrinkage.model.projection import Projection
from shrinkage.model.results import Axes, Result
from shrinkage.table.schema import Schema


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


@dataclass(frozen=True, eq=False)
class Predictions:
    """Some training rows' responses and their predictions, each (rows, responses)."""

    actual: Matrix
    predicted: Matrix
    held_out: bool


@dataclass(frozen=True, eq=False)
class Model:
    method: str
    arguments: dict[str, Any]  # as they were given, where they can be written down
    training: Training
    terms: Index  # those of the schema's terms that the method has a coefficient for
    coef: Matrix  # (responses, all the schema's terms), or for a kernel (responses, anchors)
    intercept: Vector
    df: Vector
    deviance: Vector
    result: Result
    path: Path
    tuning: Tuning | None
    sample: Predictions
    uncertainty: Covariance | ErrorQuantiles | None
    features: KernelMap | None = None
    projection: Projection | None = None
    cautions: tuple[str, ...] = field(default=())

    @property
    def term_names(self) -> list[str]:
        names = self.training.schema.terms
        return (
            list(names) if len(self.terms) == len(names) else [names[term] for term in self.terms]
        )

    @property
    def target_names(self) -> tuple[str, ...]:
        count = len(self.intercept)
        return self.training.targets or (
            ("y",) if count == 1 else tuple(f"y{i}" for i in range(count))
        )

    @property
    def selected(self) -> Index:
        """The input columns with a coefficient that is not zero."""
        return np.unique(self.training.schema.owners[self.coef.any(axis=0)])

    def shaped(self, values: Array, axis: int = 0) -> Any:
        """Without the responses' axis, if y had none."""
        return values.take(0, axis) if self.training.one_dimensional else values

    def findings(self) -> dict[str, tuple[Axes, Any]]:
        """The figures of the fit as users get them, each with its axes."""
        shared: Axes = ("responses",)
        found = [("df", shared, self.df), ("rss", shared, self.deviance), *self.result.items()]
        return {
            name: (axes, self._plain(value) if "responses" in axes else value)
            for name, axes, value in found
        }

    def settings(self) -> dict[str, Vector]:
        """How complex the fit is, for each response: in the user's form, then in the method's."""
        count, argument = len(self.intercept), self.path.argument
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
            return np.zeros(len(self.intercept), int)
        tried, grid = self.tuning.grid.reshape(len(self.tuning.grid), -1)[:, 0], self.path.grid
        values = np.broadcast_to(tried[self.tuning.chosen], len(self.intercept))[:, None]
        with np.errstate(invalid="ignore"):  # a grid may hold infinity
            places: Index = np.where(grid == values, 0, np.abs(grid - values)).argmin(axis=1)
        return places

    def _plain(self, values: Array) -> Any:
        shaped = self.shaped(values)
        return shaped.item() if isinstance(shaped, np.generic) else shaped
