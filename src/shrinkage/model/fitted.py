"""A fitted model: all that predicting, reporting and saving need, and none of the data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.model.intervals import Covariance, ErrorQuantiles
from shrinkage.model.kernels import KernelMap
from shrinkage.model.path import Path, Tuning
from shrinkage.model.projection import Projection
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
    details: dict[str, Any]  # the fitted attributes that depend on the method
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

    def each(self, name: str) -> Array:
        """A detail that each response has, with the responses as its first axis."""
        values = np.asarray(self.details[name])
        return values[None] if self.training.one_dimensional else values
