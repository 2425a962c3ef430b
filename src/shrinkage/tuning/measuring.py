"""The risk of a path on some rows, by any metric and on any route."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from shrinkage.arrays import CACHED_NUMBERS, Array, Index, Mask, Matrix, is_sparse, spans
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.base import Design, swept
from shrinkage.design.routes.family import SurvivalDesign, swept_design
from shrinkage.design.routes.objective import Objective
from shrinkage.design.routes.swept import BLOCK_ROWS, SweptDesign
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.risk_rows import RiskRows
from shrinkage.design.sweeps.risk_sets import RiskSets
from shrinkage.design.sweeps.rows import EtaOf, Rows
from shrinkage.errors import DataError, SettingError
from shrinkage.losses import metrics
from shrinkage.messages import Argument
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.runtime.once import once
from shrinkage.tuning.row_losses import RowLosses

BINS = 2000  # of a stream's scores, whose ranks cannot be held
RANKINGS = ("auc", "concordance")


class Totals(NamedTuple):
    """A metric on some rows, times their weight. Each is (points, responses)."""

    every: Matrix
    ordinary: Matrix  # without the rows whose y is wild, for the standard error

    @staticmethod
    def joined(curves: Sequence["Totals | None"]) -> "Totals | None":
        """Of several paths on the same rows."""
        found = [each for each in curves if each]
        return Totals(*map(np.concatenate, zip(*found, strict=True))) if found else None


def held_out_totals(
    metric: str | None, design: Design, problem: Problem, path: Coefficients, test: Mask
) -> Totals | None:
    """None if the metric ranks rows, and the test cells hold no pair to rank."""
    if metric is None and not isinstance(problem, Objective):
        total = design.deviance(problem, path, test)
        return Totals(total, total)
    if problem.features is not None:
        raise SettingError(
            "Kernel ridge is tuned by squared error, not ", Argument("metric", metric), "."
        )
    design, (coordinates, B) = swept_design(design), swept(problem.units, path)
    train = problem.train if isinstance(problem, Objective) else ~test
    return Judge(metric, design, coordinates).totals(np.arange(len(B)), B, train, test)


class Judge:
    """Of fits in these coordinates. If it `keeps` the rows, it is quicker to ask again."""

    def __init__(
        self,
        metric: str | None,
        design: SweptDesign,
        coordinates: Coordinates,
        keeps: bool = False,
    ) -> None:
        self.metric, self.design, self.coordinates, self._keeps = metric, design, coordinates, keeps
        self._kept: dict[type, tuple[Index, Rows | None]] = {}
        self._lock = threading.Lock()

    @property
    def inexact_kind(self) -> type:
        """Of large counts or a close fit, float32 would round the deviance away."""
        design = self.design
        return (
            np.float64
            if design.loss.quadratic or (design.loss.logarithmic and design.margins.mean[-1] > 300)
            else design.inexact_kind
        )

    def prepare(self) -> None:
        self._all_rows  # noqa: B018

    def totals(
        self, chosen: Index, B: Array, train: Mask, test: Mask, kind: type = np.float64
    ) -> Totals | None:
        """Of fits to the `train` cells, with B on the `chosen` coordinates."""
        design, eta_of = self.design, partial(_eta, B)
        if self.metric in RANKINGS:
            own = self.coordinates.among(chosen[1:] - 1)
            if (missed := _misranked(self.metric, design, own, eta_of, B[0].size, test)) is None:
                return None
            total = missed * design.weights[test].sum()
        elif isinstance(design, SurvivalDesign):
            # What the test rows add to the training rows' loss (Verweij and van Houwelingen, 1993).
            parts = [cells for cells in (train | test, train & ~test) if cells.any()]
            job = partial(_by_risk_sets, B, [design.sets_within(cells) for cells in parts])
            (found,) = self._total(job, chosen, B, design.everything, kind)
            total = (found[0] - found[1:].sum(axis=0))[:, None]
        else:
            job = partial(_totals, RowLosses.of(self.metric, design, self.coordinates, eta_of))
            return Totals(*(each.T.clip(0) for each in self._total(job, chosen, B, test, kind)))
        return Totals(total, total)

    @property
    def takes_cells_together(self) -> bool:
        """Whether there are so few rows that a call for each test set would be most of the work."""
        design = self.design
        is_plain = self._keeps and self.metric not in RANKINGS and design.loss.additive
        return is_plain and design.is_small and design.margins.rows <= BLOCK_ROWS

    def together(self, chosen: Index, B: Array, tests: Mask, kind: type) -> Array:
        """(tests, 2, points, responses): `totals` of test sets that share no cell.

        Each has a row of `tests`, and its own fits along the first axis of B.
        """
        rows = self._kept_rows(chosen, kind)
        assert rows is not None
        assert rows.cells is not None
        by_cell, found = B[tests.argmax(axis=0)], []
        ends = rows.cells.searchsorted(np.arange(len(by_cell) + 1))
        sums = csr_array((rows.weights.ravel().astype(float), np.arange(len(rows.y)), ends))
        for run in spans(B.shape[3], rows.y.size, 2 * CACHED_NUMBERS):
            eta_of = partial(_eta_by_cell, by_cell[..., run])
            losses = RowLosses.of(self.metric, self.design, self.coordinates, eta_of)
            with np.errstate(over="ignore", invalid="ignore"):
                every, ordinary = losses(rows)
            total = sums @ every.reshape(len(every), -1)
            usual = total if ordinary is every else sums @ ordinary.reshape(len(every), -1)
            found.append(np.stack([total, usual], 1).reshape(len(total), 2, *every.shape[1:]))
        of_cells = np.concatenate(found, axis=3).swapaxes(2, 3)
        return np.maximum([of_cells[test].sum(axis=0) for test in tests], 0)

    def deviance(self, chosen: Index, B: Array, kind: type) -> Matrix:
        """Of fits to all the rows."""
        (found,) = self._total(partial(_deviances, B), chosen, B, self.design.everything, kind)
        # Rounding may take a sum of rows below 0. Cox's deviance can truly be there.
        least = -np.inf if isinstance(self.design, SurvivalDesign) else 0
        return np.asarray(found).clip(least).reshape(-1, B.shape[2]).T

    def _total(
        self, job: jobs.Job, chosen: Index, B: Array, cells: Mask, kind: type
    ) -> tuple[Any, ...]:
        design = self.design
        if (rows := self._kept_rows(chosen, kind)) is None:
            return design.total_of(job, self._fenced(chosen), cells, outputs=B[0].size, kind=kind)
        is_whole = cells[design.everything].all() and rows.y.size <= BLOCK_ROWS
        wanted = [rows]
        if design.loss.additive and not is_whole:
            wanted = [own for cell, own in rows.cut_by_cell.items() if cells[cell]]
        return jobs.Blocks(wanted).total(job, None, B[0].size, 0)

    def _kept_rows(self, chosen: Index, kind: type) -> Rows | None:
        with self._lock:
            known, rows = self._kept.get(kind, (None, None))
            if known is not chosen and self._keeps:
                self._kept[kind] = chosen, (rows := self._rows(chosen, kind))
        return rows

    def _rows(self, chosen: Index, kind: type) -> Rows | None:
        """A working set changes often, so it is cut from all the columns if they can be kept."""
        if self._all_rows is None:
            return self.design.by_cell(self._fenced(chosen), kind)
        is_all = len(chosen) == len(self.coordinates)
        return (self._all_rows if is_all else self._by_columns.among(chosen[1:])).as_kind(kind)

    @once
    def _all_rows(self) -> Rows | None:
        design = self.design
        is_dear = is_sparse(design.sample.batch.X) and not design.may_copy(np.float64)
        if is_dear or not design.is_small:
            return None
        return design.by_cell(design.fenced(self.coordinates), np.float64)

    @once
    def _by_columns(self) -> Rows:
        assert self._all_rows is not None
        return self._all_rows.by_columns()

    def _fenced(self, chosen: Index) -> Coordinates:
        return self.design.fenced(self.coordinates.among(chosen[1:] - 1))


def _deviances(B: Array, rows: Rows) -> tuple[Any, ...]:
    if rows.loss.quadratic:  # of each response
        return (rows.summed(rows.loss.value(rows.eta(B), rows.y)),)
    return (replace(rows, far=None).deviances(B),)


def _by_risk_sets(B: Array, sets: list[RiskSets], rows: Rows) -> tuple[Any, ...]:
    assert isinstance(rows, RiskRows)
    return (rows.deviances_of(B, sets),)


def over_rows(
    metric: str | None, design: SweptDesign, coordinates: Coordinates, eta_of: EtaOf, outputs: int
) -> tuple[Matrix, Matrix]:
    """The metric's mean over all the rows and its standard error, each (points, responses)."""
    cells = design.everything
    if metric in RANKINGS:
        if (missed := _misranked(metric, design, coordinates, eta_of, outputs, cells)) is None:
            raise nothing_to_rank(metric)
        return missed, np.full_like(missed, np.nan)
    job = partial(_moments, RowLosses.of(metric, design, coordinates, eta_of))
    total, ordinary, crossed, squares, own = design.total_of(
        job, design.fenced(coordinates), cells, outputs=outputs
    )
    weight, rows = design.weights.sum(), design.margins.rows
    with np.errstate(over="ignore", invalid="ignore"):
        mean = ordinary / weight
        spread = (squares - 2 * mean * crossed + mean**2 * own).clip(0) * rows / max(rows - 1, 1)
    return total.T / weight, np.sqrt(spread).T / weight


def nothing_to_rank(metric: str | None) -> DataError:
    if metric == "auc":
        return DataError(
            *("Every fold holds only one class, so none has a ", Argument("metric", metric)),
            *(". Use fewer folds, or ", Argument("criterion", "alo"), "."),
        )
    return DataError(
        "In no fold does a row outlive another's event, so none has a ",
        *(Argument("metric", metric), ". Use fewer folds, or the deviance."),
    )


def _eta(B: Array, rows: Rows) -> Array:
    return rows.eta(B)


def _eta_by_cell(B: Array, rows: Rows) -> Array:
    return rows.eta_by_cell(B)


def _totals(losses: RowLosses, rows: Rows) -> tuple[Any, ...]:
    every, ordinary = losses(rows)
    total = rows.summed(every)
    return total, total if ordinary is every else rows.summed(ordinary)


def _moments(losses: RowLosses, rows: Rows) -> tuple[Any, ...]:
    every, ordinary = (rows.weights * values for values in losses(rows))
    return (
        every.sum(0),
        ordinary.sum(0),
        (rows.weights * ordinary).sum(0),
        (ordinary**2).sum(0),
        (rows.weights**2).sum(),
    )


def _misranked(
    metric: str | None,
    design: SweptDesign,
    coordinates: Coordinates,
    eta_of: EtaOf,
    outputs: int,
    cells: Mask,
) -> Matrix | None:
    ranking = _area if metric == "auc" else _concordance
    found = ranking(design, coordinates, eta_of, outputs, cells)
    return None if found is None else 1 - found


def _area(
    design: SweptDesign, coordinates: Coordinates, eta_of: EtaOf, outputs: int, cells: Mask
) -> Matrix | None:
    """With many classes, the mean of each one's against the rest."""
    if design.held is not None:
        (blocks,) = design.total_of(partial(_scored, eta_of), coordinates, cells, outputs=outputs)
        areas = _each(_exact_area, *map(np.concatenate, zip(*blocks, strict=True)))
    else:
        sample = coordinates.rows(design.loss, design.sample.batch)
        edges = np.quantile(_scores(eta_of, sample), np.linspace(0, 1, BINS), axis=0)
        job = partial(_tallied, eta_of, edges)
        (tallied,) = design.total_of(job, coordinates, cells, outputs=outputs, least_rows=4 * BINS)
        areas = metrics.area(tallied)
    known = ~np.isnan(areas[:, 0])
    if not known.any():
        return None
    mean: Matrix = areas[known].mean(axis=0)[:, None]
    return mean


def _concordance(
    design: SweptDesign, coordinates: Coordinates, eta_of: EtaOf, outputs: int, cells: Mask
) -> Matrix | None:
    assert design.held is not None
    batch = design.held[design.chosen(cells)]
    assert batch.spells is not None
    (eta,) = design.total_of(lambda rows: (eta_of(rows)[:, 0],), coordinates, cells)
    found = batch.spells[batch.rows].concordance(eta, batch.row_weights)
    return None if np.isnan(found[0]) else found[:, None]


def _scores(eta_of: EtaOf, rows: Rows) -> Array:
    """In single precision, so that rounding does not break ties."""
    eta = eta_of(rows)
    return (rows.loss.mean(eta) if rows.loss.coupled else eta).astype(np.float32)


def _scored(eta_of: EtaOf, rows: Rows) -> tuple[Any, ...]:
    return ([(_scores(eta_of, rows), rows.y, rows.weights)],)


def _exact_area(scores: Array, y: Array, weights: Array, place: tuple[int, int]) -> Array:
    return metrics.area(metrics.tallies(scores, y, weights))


def _tallied(eta_of: EtaOf, edges: Array, rows: Rows) -> tuple[Any, ...]:
    def binned(scores: Array, y: Array, weights: Array, place: tuple[int, int]) -> Array:
        return metrics.tallies(scores, y, weights, edges[:, *place])

    return (_each(binned, _scores(eta_of, rows), rows.y, rows.weights),)


def _each(job: Callable[..., Array], scores: Array, y: Array, weights: Array) -> Array:
    """`job` of each class and fit."""
    places = np.ndindex(scores.shape[1:])
    found = np.array([job(scores[:, *at], y[:, at[0], 0], weights[:, 0, 0], at) for at in places])
    return found.reshape(*scores.shape[1:], *found.shape[1:])
