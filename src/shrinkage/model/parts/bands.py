"""Prediction intervals from held-out errors, as wide as those of like rows were."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.errors import DataWarning, warn
from shrinkage.losses.base import Loss
from shrinkage.losses.distributions import Distribution, Shifted
from shrinkage.model.parts.spread import PREDICTION, WEIGHT, Spread, spread_of

MOST_QUANTILES = 1999
LEAST_VARIATION = 10
LATER_SHARE, LEAST_LATER = 0.3, 20


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Some rows, each with a prediction that was made without it."""

    actual: Matrix
    means: Matrix
    weights: Vector
    terms: Index
    inputs: Matrix  # those terms, of the first rows
    periods: Index | None = None  # where the folds go forward in time

    def __getitem__(self, rows: Index) -> "HeldOut":
        """Of rows in rising order."""
        inputs = self.inputs[rows[rows < len(self.inputs)]]
        return HeldOut(self.actual[rows], self.means[rows], self.weights[rows], self.terms, inputs)


@dataclass(frozen=True, eq=False)
class Band:
    """One response's. The i-th smallest of m pivots exceeds a new one with chance i/(m + 1)."""

    quantiles: Vector
    spread: Spread = Spread()  # noqa: RUF009  (it is frozen)

    @classmethod
    def of(cls, rows: HeldOut, response: int, law: Distribution, weighted: bool) -> Self:
        y, mean = rows.actual[:, response], rows.means[:, response]
        # Leaving a row out moves the intercept against its error. In predictions that hardly
        # vary otherwise, that would pass for a sign of the error's size.
        shift = np.std(rows.weights * (y - mean)) / rows.weights.sum()
        varying = mean if mean.std() > LEAST_VARIATION * shift else np.zeros(len(mean))
        sources = {PREDICTION: varying} | ({WEIGHT: np.log(rows.weights)} if weighted else {})
        errors, first = law.errors(y, mean), slice(len(rows.inputs))
        inputs = dict(zip(rows.terms.tolist(), rows.inputs.T, strict=True))
        with_inputs = {source: values[first] for source, values in sources.items()} | inputs
        spread = spread_of(errors[first], with_inputs, law.power) if inputs else Spread()
        if any(bend.source >= 0 for bend in spread.bends):
            y, mean, sources = y[first], mean[first], with_inputs
        elif not inputs or len(rows.inputs) < len(y):
            spread = spread_of(errors, sources, law.power)
        pivots = np.sort(law.pivots(y, mean, spread.at(sources)))
        places = _places(min(len(pivots), MOST_QUANTILES))
        return cls(np.interp(places, _places(len(pivots)), pivots), spread)

    def follows(self, source: int) -> bool:
        return any(bend.source == source for bend in self.spread.bends)


@dataclass(frozen=True, eq=False)
class Bands:
    law: Distribution
    plain: tuple[Band, ...]  # for each response
    weighted: tuple[Band, ...] = ()  # for a row whose weight is known, if weights tell anything
    # Of the latest rows: the least level whose interval, made from earlier rows, holds each.
    later: Vector | None = None

    @classmethod
    def of(cls, rows: HeldOut, loss: Loss) -> Self:
        law, responses = loss.distribution(rows.actual[:, 0]), range(rows.actual.shape[1])
        plain, weighted = tuple(Band.of(rows, each, law, False) for each in responses), list[Band]()
        for each in responses if np.ptp(rows.weights) else ():
            band = Band.of(rows, each, law, True)
            weighted.append(band if band.follows(WEIGHT) else plain[each])
        return cls(law, plain, tuple(weighted) * (tuple(weighted) != plain), _judged(rows, law))

    @classmethod
    def constant(cls, quantiles: Matrix) -> Self:
        return cls(Shifted(), tuple(map(Band, quantiles.T)))

    @property
    def terms(self) -> list[int]:
        """Those that some width follows."""
        bends = (bend for band in self.plain + self.weighted for bend in band.spread.bends)
        return sorted({bend.source for bend in bends if bend.source >= 0})

    @property
    def vary(self) -> bool:
        return any(band.spread.bends for band in self.plain + self.weighted)

    def ends(self, level: float, means: Matrix, inputs: Matrix, weights: Vector | None) -> Array:
        """(rows, responses, 2). `inputs` are the rows' `terms`."""
        bands = self.plain if weights is None else self.weighted or self.plain
        sources = dict(zip(self.terms, inputs.T, strict=True))
        sources |= {} if weights is None else {WEIGHT: np.log(weights)}
        self._warn_if_short(level, min(len(band.quantiles) for band in bands))
        ends, tails = np.empty((*means.shape, 2)), [(1 - level) / 2, (1 + level) / 2]
        for response, (band, mean) in enumerate(zip(bands, means.T, strict=True)):
            spread = band.spread.at(sources | {PREDICTION: mean})
            pivots = np.interp(tails, _places(len(band.quantiles)), band.quantiles)
            for side, pivot in enumerate(pivots):
                ends[:, response, side] = self.law.values(pivot, mean, spread)
        return ends

    def shortfall(self, level: float) -> str:
        """What to say if intervals of this level failed on later rows, by more than chance."""
        if self.later is None:
            return ""
        held, chance = np.mean(self.later <= level), np.sqrt(level * (1 - level) / len(self.later))
        if held >= level - max(2 * chance, 0.3 * (1 - level)):
            return ""
        return (
            f"Intervals fall short over time: made from earlier rows at {100 * level:g}%, they "
            f"held only {held:.0%} of the latest. Expect the same of rows to come."
        )

    def _warn_if_short(self, level: float, count: int) -> None:
        if level > (widest := (count - 1) / (count + 1)) + 1e-12:
            warn(
                DataWarning(
                    f"{count} held-out errors can support a level of {widest:.3f} at most, so this "
                    f"interval is their whole range and may cover less than {level:g}."
                )
            )
        elif shortfall := self.shortfall(level):
            warn(DataWarning(shortfall))


def _places(count: int) -> Vector:
    return np.arange(1, count + 1) / (count + 1)


def _judged(rows: HeldOut, law: Distribution) -> Vector | None:
    if rows.periods is None:
        return None
    periods = rows.periods[: len(rows.inputs)]
    late = periods >= np.quantile(periods, 1 - LATER_SHARE, method="higher")
    if min(late.sum(), (~late).sum()) < LEAST_LATER:
        return None
    early, latest, levels = rows[np.flatnonzero(~late)], rows[np.flatnonzero(late)], []
    inputs = dict(zip(rows.terms.tolist(), latest.inputs.T, strict=True))
    for response, (y, mean) in enumerate(zip(latest.actual.T, latest.means.T, strict=True)):
        band = Band.of(early, response, law, False)
        pivots = law.pivots(y, mean, band.spread.at(inputs | {PREDICTION: mean}))
        below, up_to = (np.searchsorted(band.quantiles, pivots, side) for side in ("left", "right"))
        levels.append(np.abs((below + up_to + 1) / (len(band.quantiles) + 1) - 1))
    return np.quantile(levels, _places(min(int(late.sum()), MOST_QUANTILES)))
