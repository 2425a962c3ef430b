"""What a Cox model keeps beside its coefficients."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.errors import DataError, SettingError, listing
from shrinkage.messages import Argument, Row


@dataclass(frozen=True, eq=False)
class RiskGroups:
    """Kaplan and Meier's curves for the rows of low, middle and high η."""

    names: tuple[str, ...]
    rows: Index
    times: Vector
    surviving: Matrix  # (groups, times); NaN once a group has no row left
    medians: Vector  # the time by which half had failed; NaN if half never did


@dataclass(frozen=True, eq=False)
class Survival:
    columns: tuple[str, ...] | None  # the target's, if it named any
    events: int
    strata: tuple[str, ...] | None
    strata_column: str | None
    starts: Index  # stratum s has the times from starts[s] up to starts[s + 1]
    times: Vector  # of the events
    log_hazards: Vector  # Breslow's cumulative hazard at η = 0, whose own size could overflow
    concordance: float  # on the training rows
    groups: RiskGroups

    def strata_role(self, given: object) -> object:
        """What is given for the new rows, or else the column that the fit took them from."""
        if self.strata is None and given is not None:
            raise SettingError("The model was fitted with no ", Argument("strata"), ".")
        if self.strata is not None and given is None and self.strata_column is None:
            raise SettingError(
                "The model was fitted with ", Argument("strata"), ", so new rows need them too."
            )
        return self.strata_column if given is None else given

    def surviving(
        self, eta: Vector, strata: Array | None, times: Vector, origin: int = 0
    ) -> Matrix:
        """(rows, times): the chance of no event up to and including each time."""
        codes = np.zeros(len(eta), int) if strata is None else self._codes(strata, origin)
        own, places = np.unique(codes, return_inverse=True)
        logs = np.empty((len(own), len(times)))
        for line, start, stop in zip(logs, self.starts[own], self.starts[own + 1], strict=True):
            passed = np.searchsorted(self.times[start:stop], times, "right")
            line[:] = np.append(-np.inf, self.log_hazards[start:stop])[passed]
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(-np.exp(logs[places] + eta[:, None])))

    def _codes(self, strata: Array, origin: int) -> Index:
        places = {label: place for place, label in enumerate(self.strata or ())}
        codes = np.array([places.get(label, -1) for label in strata.tolist()], int)
        for row in np.flatnonzero(codes < 0)[:1]:
            raise DataError(
                *(
                    f"The stratum {strata[row]!r}, in ",
                    Row(int(origin + row)),
                    ", has no baseline ",
                ),
                f"hazard: the training rows have only {listing(places)}.",
            )
        return codes


def checked_times(times: object) -> Vector:
    try:
        values = np.atleast_1d(np.asarray(times, np.float64))
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if values.ndim != 1 or np.isnan(values).any():
        raise SettingError(Argument("times"), " must be a number or a list of them, with no gap.")
    return values
