"""What a Cox fit learns from its rows at the end: its baseline hazard, and how well it ranks."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.arrays import Index, Vector, ratio
from shrinkage.design.routes.family import SurvivalDesign
from shrinkage.design.sweeps.risk_sets import Hazards, RiskSets
from shrinkage.losses.spells import TIED, Spells
from shrinkage.messages import Argument, Message
from shrinkage.model.explanation.term_tests import can_test
from shrinkage.model.fitted import Model
from shrinkage.model.parts.binning import Binning
from shrinkage.model.parts.lazy import Lazy
from shrinkage.model.parts.scorecard import Scorecard
from shrinkage.model.parts.survival import RiskGroups, Survival
from shrinkage.solvers.inference.hazards import hazard_errors, proportionality
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.tuning.measuring import Judge

GROUPS = ("low", "middle", "high")
CURVE_POINTS = 200
_UNGROUPED = Message(
    "The folds took each row as a subject of its own. If a subject has several, pass ",
    *(Argument("groups"), "."),
)


def with_survival(
    model: Model, design: SurvivalDesign, errors: Vector, eta: Vector | None = None
) -> Model:
    """`errors` are the event less η of the sampled rows, with NaN where none was held out.

    `eta` is that of all the rows, less its offset, where the design does not hold the terms.
    """
    batch, source, training = design.held, design.source, model.training
    assert batch is not None
    assert batch.spells is not None
    spells, weights, used = (
        batch.spells[batch.rows],
        batch.row_weights,
        np.flatnonzero(model.coef[0]),
    )
    if eta is None:
        blocks, beta = batch.blocks(terms=len(used)), model.coef[0, used]
        eta = np.concatenate([np.asarray(each.device_inputs(used) @ beta) for each in blocks])
    binning = Lazy(partial(Binning.of_numbers, eta + model.intercept[0], between=True))
    eta = eta + (0 if batch.offset is None else batch.offsets)
    fitted = concordance = float(spells.concordance(eta[:, None], weights)[0])
    judged, held_out = (spells, eta, weights, np.zeros(len(eta), int)), False
    if model.sample.held_out:
        # Each fold has its own β and its own level of η, so only its own rows are compared.
        tested = np.flatnonzero(np.isfinite(errors))
        rows, cells = design.sample.batch[tested], design.sample.cells[tested]
        own = batch.spells[rows.rows], rows.responses[:, 0] - errors[tested], rows.row_weights
        found = float(own[0].within(cells).concordance(own[1][:, None], own[2])[0])
        if held_out := not np.isnan(found):
            judged, concordance = (*own, cells), found
        training = replace(training, past_deviance=_null_risk(design))
        if source.groups is None and np.isfinite(spells.start).any():
            training = replace(training, notes=(*training.notes, _UNGROUPED))
    present = np.unique(spells.stratum)
    survival = Survival(
        source.targets,
        int(spells.event.sum()),
        spells.labels and tuple(spells.labels[place] for place in present),
        source.strata[0] if source.strata and len(source.strata) == 1 else source.strata,
        np.append(np.searchsorted(spells.timeline.strata, present), len(spells.timeline.times)),
        spells.timeline.times,
        _log_hazards(spells, eta, weights),
        fitted,
        _risk_groups(*judged),
        0.0 if np.array_equal(spells.stop, np.floor(spells.stop)) else TIED,
    )
    if can_test(model) and len(terms := model.terms[model.coef[0, model.terms] != 0]):
        X = dense_rows(batch.inputs(terms), slice(None))
        errors_of = hazard_errors(spells, eta, weights, X)
        X = (X - training.means[terms]) / training.sds[terms]
        hazards = Hazards(design.sets(design.everything), eta[:, None])
        checks = proportionality(spells, hazards, X, training.schema.owners[terms])
        survival = replace(survival, checks=checks, errors=errors_of)
    card = Scorecard(len(judged[1]), np.nan, np.nan, concordance=concordance)
    return replace(
        model,
        training=replace(training, targets=source.targets and source.targets[-2:-1]),
        sample=replace(model.sample, held_out=held_out, scorecard=card, sizes=None),
        survival=survival,
        profile=replace(model.profile, predictions=binning),
    )


def _null_risk(design: SurvivalDesign) -> Vector:
    """The loss that rows add to a training set's is not on the scale of the whole's mean."""
    nothing, splits = design.coordinates(np.empty(0, int), True), list(design.splits())
    chosen = np.zeros(1, int)
    judge, B = Judge(None, design, nothing, keeps=True), np.zeros((1, 1, 1))
    found = (judge.totals(chosen, B, *split) for split in splits)
    total = sum(each.every[0] for each in found if each)
    return np.asarray(total / sum(design.weights[test].sum() for _, test in splits))


def _log_hazards(spells: Spells, eta: Vector, weights: Vector) -> Vector:
    sets = RiskSets(spells, weights, efron=False)
    steps = (np.log(sets.weights) - Hazards(sets, eta[:, None]).log_totals)[:, 0]
    runs = np.split(steps, np.flatnonzero(np.diff(spells.timeline.strata)) + 1)
    return np.concatenate([np.logaddexp.accumulate(run) for run in runs])


def _risk_groups(spells: Spells, eta: Vector, weights: Vector, cells: Index) -> RiskGroups:
    """Thirds of η within each cell and stratum. Rows of equal η stay together."""
    sets = np.unique(spells.within(cells).stratum, return_inverse=True)[1]
    keys = sets * len(eta) + np.unique(eta, return_inverse=True)[1]
    ordered, counts = np.sort(keys), np.bincount(sets)
    ranks = (np.searchsorted(ordered, keys) + np.searchsorted(ordered, keys, "right")) / 2
    thirds = (len(GROUPS) * (ranks - (counts.cumsum() - counts)[sets]) / counts[sets]).astype(int)
    times = np.unique(np.append(spells.stop, max(spells.start.min(), min(spells.stop.min(), 0))))
    shown = np.unique(np.linspace(0, len(times) - 1, CURVE_POINTS).round().astype(int))
    found = np.unique(thirds)
    shown = np.union1d(shown, times.searchsorted([spells.stop[thirds == k].max() for k in found]))
    curves = np.array([spells[thirds == k].surviving(weights[thirds == k], times) for k in found])
    even = weights / weights.mean()  # so that they count as many rows as there are
    counts_at = [spells[thirds == k].counts_at(even[thirds == k], times) for k in found]
    (failed, left), ticks = np.stack(counts_at, 1), _round_times(times[0], times[-1])
    rows = (spells.start[:, None] <= ticks) & (spells.stop[:, None] >= ticks)
    with np.errstate(divide="ignore", invalid="ignore"):
        spreads = np.sqrt(ratio(failed, left * (left - failed)).cumsum(axis=1)) / -np.log(curves)
    halved = curves <= 0.5 + 1e-12
    return RiskGroups(
        tuple(GROUPS[k] for k in found),
        np.bincount(thirds)[found],
        times[shown],
        curves[:, shown],
        np.where(halved.any(axis=1), times[halved.argmax(axis=1)], np.nan),
        ticks,
        np.array([rows[thirds == k].sum(axis=0) for k in found]),
        np.where(np.isfinite(spreads), spreads, 0)[:, shown],
    )


def _round_times(first: float, last: float) -> Vector:
    """Up to seven."""
    least = (last - first) / 6 or 1.0
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax(steps >= least)]
    return np.asarray(step * np.arange(np.ceil(first / step), np.floor(last / step) + 1))
