"""Whether a Cox fit's hazards are proportional, and how sure its baseline hazard is."""

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.sweeps.risk_sets import Hazards, RiskSets
from shrinkage.losses.spells import Spells
from shrinkage.model.explanation.term_tests import wald
from shrinkage.model.parts.survival import HazardErrors

MOST_KEPT = 2**16  # numbers: with more events times terms, the errors are kept at some events


def proportionality(spells: Spells, hazards: Hazards, Z: Matrix, owners: Index) -> Matrix:
    """Grambsch and Therneau's score test for a β that drifts with Kaplan and Meier's time.

    A row for each owner of Z's columns, and one for all: the owner or −1, the df, the statistic.
    """
    sets, line, times = hazards.sets, spells.timeline, np.unique(spells.stop)
    before = np.append(1, spells.surviving(np.ones(len(Z)), times)[:-1])
    clock = 1 - before[np.searchsorted(times, line.times)]
    clock -= np.average(clock, weights=line.counts)
    means, along = hazards.means(Z), clock[sets.when]
    failing = sets.events[line.failed, 0] * clock[line.last[line.failed]]
    scores = failing @ Z[line.failed] - (along * sets.weights[:, 0]) @ means
    plain, cross, drifting = (hazards.covariances(Z, means, along**power) for power in range(3))
    cov = drifting - cross @ np.linalg.lstsq(plain, cross)[0]
    parts = [(owner, np.flatnonzero(owners == owner)) for owner in np.unique(owners)]
    return np.array(
        [
            (owner, len(own), wald(scores[own], cov[np.ix_(own, own)]))
            for owner, own in [*parts, (-1, np.arange(len(owners)))]
        ]
    )


def hazard_errors(spells: Spells, eta: Vector, weights: Vector, X: Matrix) -> HazardErrors:
    """Tsiatis's, for Breslow's estimate."""
    sets = RiskSets(spells, weights, efron=False)
    hazards, strata = Hazards(sets, eta[:, None]), spells.timeline.strata
    logs, means = (np.log(sets.weights) - hazards.log_totals)[:, 0], hazards.means(X)
    own, places = np.empty(len(logs)), []
    for run in np.split(np.arange(len(logs)), np.flatnonzero(np.diff(strata)) + 1):
        totals = np.logaddexp.accumulate(logs[run])
        squares = np.logaddexp.accumulate(2 * logs[run] - np.log(sets.weights[run, 0]))
        own[run], steps = np.exp(squares - 2 * totals), np.exp(logs[run] - totals[-1]).clip(1e-300)
        means[run] = (steps[:, None] * means[run]).cumsum(axis=0) / steps.cumsum()[:, None]
        count = max(MOST_KEPT * len(run) // (len(logs) * X.shape[1]), 50)
        some = np.geomspace(1, len(run), count).round().astype(int) - 1  # it moves fastest at first
        places.append(run if len(run) <= count else run[np.unique(some)])
    kept = np.concatenate(places)
    return HazardErrors(kept, own[kept], means[kept])
