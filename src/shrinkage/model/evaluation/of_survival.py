"""The measures of Cox's model."""

from collections.abc import Callable

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector, ratio
from shrinkage.losses.spells import Spells
from shrinkage.model.evaluation import intervals
from shrinkage.model.evaluation.rows import Rows
from shrinkage.model.parts.scorecard import Measure
from shrinkage.model.parts.survival import Survival
from shrinkage.table.roles.spells import spells_of

GROUPS = 100  # that the jackknife leaves out in turn


def measures(survival: Survival, rows: Rows, times: Vector) -> dict[str, Measure]:
    spells = spells_of(rows.Y, rows.strata, np.ones(len(rows), bool))
    eta, weights = rows.eta[:, 0], rows.weights
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        found = {"concordance": _concordance(spells, eta, weights)}
        found["calibration_slope"] = _slope(spells, eta, weights)
        chances = survival.surviving(eta, rows.strata, times).T if len(times) else ()
        for time, surviving in zip(times.tolist(), chances, strict=True):
            figures = _jackknifed(_at(time, spells, surviving), weights)
            found[f"brier({time:.15g})"], found[f"actual_over_expected({time:.15g})"] = figures
    return found


def _concordance(spells: Spells, eta: Vector, weights: Vector) -> Measure:
    """Harrell's, with the infinitesimal jackknife's standard error."""
    right, pairs = (weights * each for each in spells.pairs(eta, weights))
    share = right.sum() / pairs.sum()
    stderr = np.linalg.norm(right - share * pairs) / (pairs.sum() / 2)
    return intervals.plain(share, float(stderr), 0, 1)


def _slope(spells: Spells, eta: Vector, weights: Vector) -> Measure:
    """Of Cox's regression on η alone, with Efron's ties."""
    line, x = spells.timeline, eta - np.average(eta, weights=weights)
    when, counts, size = line.last[line.failed], line.counts, len(line.times) + 1
    gone = (np.arange(len(when)) - (counts.cumsum() - counts)[when]) / counts[when]
    own = weights[line.failed]
    shared = np.bincount(when, own)[when] / counts[when]

    def at_risk(values: Vector) -> Vector:
        """Summed from the end, so that a late risk set keeps its digits."""
        leaving = np.bincount(line.last + spells.event, values, size)
        staying = (leaving - np.bincount(line.first, values, size))[::-1].cumsum()[::-1]
        return np.asarray(staying[when + 1] - gone * np.bincount(when, values[line.failed])[when])

    slope, reach = 1.0, 1 / (x.std() + 1e-300)
    for _ in range(50 if len(when) else 0):
        risks = weights * np.exp(slope * x - (slope * x).max())
        total, first, second = (at_risk(risks * x**power) for power in range(3))
        information = shared @ (second / total - (first / total) ** 2)
        if not information > 1e-12 * own.sum():
            break
        step = (own @ x[line.failed] - shared @ (first / total)) / information
        slope += float(np.clip(step, -reach, reach))
        if abs(step) < 1e-9 * reach:
            return intervals.plain(slope, np.sqrt(own @ own / own.sum() / information))
    return np.nan, np.nan, np.nan


def _at(time: float, spells: Spells, surviving: Vector) -> Callable[[Vector], Vector]:
    """From weights to Brier's score, and to the share that had the event over the expected share.

    A row whose fate is known stands in for those that were censored before it (Graf and others,
    1999). At a tie, the event comes first.
    """
    times, places = np.unique(np.minimum(spells.stop, np.nextafter(time, np.inf)), False, True)
    failed, lasted = spells.event & (spells.stop <= time), spells.stop > time
    errors, censored = np.where(failed, surviving, 1 - surviving) ** 2, ~(failed | lasted)

    def figures(weights: Vector) -> Vector:
        events, lost, leaving = (
            np.bincount(places, weights * each, len(times)) for each in (failed, censored, 1)
        )
        followed = np.cumprod(1 - ratio(lost, leaving[::-1].cumsum()[::-1] - events).clip(0, 1))
        known = ratio(weights * ~censored, np.append(1, followed)[places]) / weights.sum()
        return np.array([known @ errors, known @ failed / np.average(1 - surviving, 0, weights)])

    return figures if lasted.any() or not censored.any() else lambda _: np.full(2, np.nan)


def _jackknifed(figures: Callable[[Vector], Vector], weights: Vector) -> list[Measure]:
    count = min(GROUPS, len(weights))
    groups = np.random.default_rng(0).permutation(len(weights)) % count
    others = [figures(weights * (groups != each)) for each in range(count)] * (count > 1)
    stderrs = np.std(others, axis=0) * np.sqrt(count - 1) if others else np.full(2, np.nan)
    return list(map(intervals.of_positive, figures(weights), stderrs))


def expected_events(survival: Survival, eta: Vector, Y: Matrix, strata: Array | None) -> Vector:
    """In each row's time at risk."""
    expected = survival.hazards(eta, strata, Y[:, -2])
    return expected - survival.hazards(eta, strata, Y[:, 0]) if Y.shape[1] == 3 else expected
