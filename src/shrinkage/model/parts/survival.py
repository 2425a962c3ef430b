"""What a Cox model keeps beside its coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.errors import DataError, SettingError, counted, listing
from shrinkage.losses.spells import Stratum
from shrinkage.messages import Argument, Row


@dataclass(frozen=True, eq=False)
class RiskGroups:
    """Kaplan and Meier's curves for the rows of low, middle and high η."""

    names: tuple[str, ...]
    rows: Index
    times: Vector
    surviving: Matrix  # (groups, times); NaN once a group has no row left
    medians: Vector  # the time by which half had failed; NaN if half never did
    # Formats 1 and 2 have none of these.
    ticks: Vector | None = None  # a few round times
    at_risk: Matrix | None = None  # (groups, ticks)
    spreads: Matrix | None = None  # (groups, times): Greenwood's standard error of log(−log S)


@dataclass(frozen=True, eq=False)
class HazardErrors:
    """What the standard error of a log cumulative hazard comes from, at some of the events."""

    places: Index  # among `Survival.times`; every stratum's first is one
    own: Vector  # its variance were β known
    means: Matrix  # (places, terms): the inputs at which β's error leaves it alone


def band(logs: Array, spreads: Array, multiple: float) -> Array:
    """The ends of the chance of survival, on a new last axis, from the log cumulative hazard."""
    with np.errstate(over="ignore"):
        ends = logs[..., None] + multiple * spreads[..., None] * [1, -1]
        return np.asarray(np.exp(-np.exp(ends)))


@dataclass(frozen=True, eq=False)
class Survival:
    columns: tuple[str, ...] | None  # the target's, if it named any
    events: int
    strata: tuple[Stratum, ...] | None
    strata_column: str | tuple[str, ...] | None
    starts: Index  # stratum s has the times from starts[s] up to starts[s + 1]
    times: Vector  # of the events
    log_hazards: Vector  # Breslow's cumulative hazard at η = 0, whose own size could overflow
    concordance: float  # on the training rows
    groups: RiskGroups
    rounding: float = 0.0  # an event counts at a time that falls short of it by this share
    # Of a fit with no penalty: for each column, and then −1 for all, its df and its statistic.
    checks: Matrix | None = None
    errors: HazardErrors | None = None

    def strata_role(self, given: Any) -> Any:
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
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(-np.exp(self.logs(eta, strata, times, origin))))

    def logs(self, eta: Vector, strata: Array | None, times: Vector, origin: int = 0) -> Matrix:
        """Of the cumulative hazards."""
        codes = np.zeros(len(eta), int) if strata is None else self._codes(strata, origin)
        own, places = np.unique(codes, return_inverse=True)
        logs = np.reshape([self._log_hazard(each, times) for each in own], (len(own), len(times)))
        return np.asarray(logs[places] + eta[:, None])

    def spreads(
        self, X: Matrix, cov: Matrix, strata: Array | None, times: Vector, origin: int = 0
    ) -> Matrix:
        """(rows, times): the standard error of the log of each cumulative hazard."""
        assert self.errors is not None
        codes = np.zeros(len(X), int) if strata is None else self._codes(strata, origin)
        found = np.zeros((len(X), len(times)))
        for code in np.unique(codes):
            passed = self.starts[code] + self._passed(code, times)
            kept = np.searchsorted(self.errors.places, passed) - 1
            for at in np.flatnonzero(passed > self.starts[code]):
                gaps = X[codes == code] - self.errors.means[kept[at]]
                variances = self.errors.own[kept[at]] + ((gaps @ cov) * gaps).sum(axis=1)
                found[codes == code, at] = np.sqrt(variances)
        return found

    def hazards(self, eta: Vector, strata: Array | None, times: Vector) -> Vector:
        """The events that are expected of each row, by its own time."""
        codes = np.zeros(len(eta), int) if strata is None else self._codes(strata, 0)
        logs = np.empty(len(eta))
        for code in np.unique(codes):
            logs[codes == code] = self._log_hazard(code, times[codes == code])
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(logs + eta))

    def _passed(self, stratum: int, times: Vector) -> Index:
        """How many of its events' times."""
        times = times + self.rounding * np.abs(times.clip(-1e300, 1e300))
        own = self.times[slice(*self.starts[stratum : stratum + 2])]
        return np.asarray(np.searchsorted(own, times, "right"))

    def _log_hazard(self, stratum: int, times: Vector) -> Vector:
        own = self.log_hazards[slice(*self.starts[stratum : stratum + 2])]
        return np.asarray(np.append(-np.inf, own)[self._passed(stratum, times)])

    def _codes(self, strata: Array, origin: int) -> Index:
        from shrinkage.table.roles.spells import (
            stratum_places,
        )  # describing a model needs no PyArrow

        own = np.array(self.strata, np.dtypes.StringDType()).reshape(len(self.starts) - 1, -1)
        if strata.shape[1] != own.shape[1]:
            raise DataError(
                *("The model was fitted with ", counted(own.shape[1], "column"), " of "),
                *(Argument("strata"), f", and was given {strata.shape[1]}."),
            )
        levels = [list(dict.fromkeys(column)) for column in own.T.tolist()]
        known, asked = (map(tuple, stratum_places(x, levels).tolist()) for x in (own, strata))
        places = {cell: place for place, cell in enumerate(known)}
        codes = np.array([places.get(cell, -1) for cell in asked], int)
        for row in np.flatnonzero(codes < 0)[:1]:
            raise DataError(
                *(f"The stratum {listing(strata[row])}, in ", Row(int(origin + row))),
                ", has no baseline hazard: the training rows have only ",
                f"{listing(self.strata or ())}.",
            )
        return codes
