"""What is asked of an evaluation, checked before any row is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Vector
from shrinkage.errors import SettingError
from shrinkage.files.names import folded
from shrinkage.messages import Argument
from shrinkage.model.fitted import Model
from shrinkage.model.prediction.outcomes import checked_times
from shrinkage.table.cells.matrices import real_array


@dataclass(frozen=True, eq=False)
class Request:
    by: tuple[str, ...] = ()
    times: Vector = field(default_factory=lambda: np.empty(0))
    costs: tuple[float, float] | None = None  # of a miss, and of a false alarm

    @classmethod
    def of(cls, model: Model, by: Sequence[Any] | str | int | None, times: Any, costs: Any) -> Self:
        names = [] if by is None else [by] if isinstance(by, str | int) else list(by)
        if times is not None and model.survival is None:
            raise SettingError(Argument("times"), " is for ", Argument("family", "cox"), ".")
        if costs is not None:
            if model.loss.classes != "two":
                raise SettingError(Argument("costs"), " is for a model of two classes.")
            pair = np.atleast_1d(real_array(costs, "costs")).astype(float)
            if pair.shape != (2,) or not np.all((pair > 0) & np.isfinite(pair)):
                raise SettingError(
                    Argument("costs"),
                    f" must be two numbers above 0, for a miss and a false alarm, not {costs!r}.",
                )
            costs = tuple(pair.tolist())
        times = np.empty(0) if times is None else np.unique(checked_times(times))
        return cls(tuple(dict.fromkeys(column_name(model, each) for each in names)), times, costs)

    @property
    def threshold(self) -> float | None:
        return self.costs and self.costs[1] / sum(self.costs)


def column_name(model: Model, name: str | int) -> str:
    """As the model spells it, if it is one of its inputs."""
    columns = model.training.schema.inputs.columns
    if isinstance(name, int | np.integer) and 0 <= name < len(columns) and str(name) not in columns:
        return columns[name]
    alike = [own for own in columns if folded(own) == folded(str(name))]
    return alike[0] if len(alike) == 1 else str(name)
