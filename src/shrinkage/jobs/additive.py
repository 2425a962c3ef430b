"""An additive model, and its error on rows that had no part in its knots, pairs or penalties."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, ratio
from shrinkage.design.folds import Split
from shrinkage.design.routes.family import SurvivalDesign, swept_design
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.tables.columns import Column, columns_of
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError
from shrinkage.jobs.additive_terms import Learnt
from shrinkage.jobs.assembly import predictions_of, training_of, with_levels, with_past
from shrinkage.jobs.baseline import baseline_errors
from shrinkage.jobs.log_target import with_own_units
from shrinkage.jobs.recipe import Recipe
from shrinkage.jobs.sampled import with_sample
from shrinkage.jobs.scoring import has_exposure, scorecard_of
from shrinkage.jobs.survival import with_survival
from shrinkage.losses.base import Loss
from shrinkage.losses.estimated import Estimated
from shrinkage.losses.metrics import require_suited
from shrinkage.messages import Argument
from shrinkage.methods.additive import Additive
from shrinkage.model.fitted import Model
from shrinkage.model.parts.binning import Binning
from shrinkage.model.parts.coefficients import Leveled
from shrinkage.model.parts.lazy import Lazy
from shrinkage.model.parts.path import Path, Tuning
from shrinkage.model.parts.units import Units
from shrinkage.model.prediction.census import score_of
from shrinkage.runtime import memory
from shrinkage.runtime.threads import blas_for, in_pool, parallel_map
from shrinkage.solvers.additive.outcome import Outcome
from shrinkage.solvers.additive.search import Search
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.raw_cells import RawCells
from shrinkage.table.cells.schema import Schema
from shrinkage.tuning.cross_validate import require_folds
from shrinkage.tuning.estimation import settle
from shrinkage.tuning.measuring import Judge, nothing_to_rank
from shrinkage.tuning.trial import standard_error

# Each fold is a fit of its own. Unasked, no more are tried than hold this many rows.
ENOUGH_HELD_OUT = 200
MOST_SCORED = 50_000
LOOKUPS = 2000  # operations for a cell of the table, over a whole fit


class Learner:
    """Of a workspace that was opened for a method that learns its terms, and so holds none."""

    def __init__(self, recipe: Recipe, workspace: Workspace) -> None:
        source, settings = workspace.source, recipe.settings
        assert isinstance(recipe.method, Additive)
        assert isinstance(source.schema, FormulaSchema)
        assert source.loaded is not None
        self.recipe, self.workspace, self.batch, self.read = (
            recipe,
            workspace,
            source.loaded,
            source.schema,
        )
        if settings.loss.quadratic and workspace.design.responses > 1:
            raise SettingError("An additive model has one target. Fit each on its own.")
        require_suited(settings.own_metric, settings.loss)
        require_folds(workspace.design)
        cells = RawCells(source.encoder.rules.treated(source.as_read()), self.read.raw)
        self.columns, crossed = _columns(self.read, source.to_learn, cells, self.batch.rows)
        self.wanted = recipe.method.wanted(self.columns, crossed, settings.keep)
        self.cells, outputs = workspace.folds.label(self.batch), self.batch.Y.shape[1]
        self.room = len(self.batch) * (len(self.columns) + 16 * outputs)
        what = f"An additive model of {len(self.batch):,} rows and {len(self.columns):,} columns"
        memory.require(self.room, what, "Use fewer columns, or a sample of the rows.")
        self.sampled = np.searchsorted(self.batch.position, workspace.design.sample.batch.position)

    def fitted(self, every_fold: bool = False) -> tuple[Model, Vector, Matrix]:
        """Also each fold's risk, and the sampled rows' errors: NaN where none was held out."""
        splits = list(self.workspace.design.splits())
        tried = splits if every_fold else self._enough(splits)
        trains = [self.workspace.design.everything, *(split.train for split in tried)]
        work = LOOKUPS * len(self.batch) * len(self.columns)

        shared, loss = self.workspace, self.workspace.loss
        first = None

        def run(place: int) -> Search | Matrix:
            search = self._search(trains[place], loss) if place or not first else first
            return search.fit.eta if place else search

        with blas_for(work=2**25):
            if isinstance(own := self.recipe.settings.loss, Estimated):
                # The folds share its arguments, so that a class that one lacks keeps its place.
                settle(self.workspace, self.recipe.settings, by_pilot=False)
                first = in_pool(partial(self._search, trains[0], own))
                self.workspace = shared.under(loss := first.fit.outcome.loss)
            job = memory.in_turns(run, self.room)
            whole, *etas = in_pool(partial(parallel_map, job, range(len(trains)), work, "Fitting"))
            assert isinstance(whole, Search)
            if not self.workspace.source.target.loss.is_settled:
                self.workspace.settle(whole.fit.outcome.loss)
            risks, held_out = np.full(len(splits), np.nan), np.full_like(whole.fit.eta, np.nan)
            # A deviance has its origin from θ, so the methods of a comparison are judged under one.
            loss = self.workspace.loss
            common = shared.loss if every_fold and loss.exponential else loss
            losses = {common: risks.copy()} | {loss: risks}
            for place, (split, eta) in enumerate(zip(tried, etas, strict=True)):
                assert not isinstance(eta, Search)
                held_out[:, split.test[self.cells]] = eta[:, split.test[self.cells]]
                for each, found in losses.items():
                    found[place] = self._risk(eta, split, each)
            means = self.workspace.source.target.loss.mean(held_out.T).clip(-1e100, 1e100)
            errors = self.batch[self.sampled].responses - means[self.sampled]
            model = self._model(whole, self._tuning(risks, splits), errors)
        return self._with_card(model, means), losses[common], errors

    def _enough(self, splits: list[Split]) -> list[Split]:
        settings, design = self.recipe.settings, self.workspace.design
        if settings.cv is not None or settings.criterion == "cv" or design.folds.forward:
            return splits
        rows = np.cumsum([design.rows[split.test].sum() for split in splits])
        return splits[: np.searchsorted(rows, ENOUGH_HELD_OUT) + 1]

    def _search(self, train: Mask, loss: Loss) -> Search:
        batch, design = self.batch, None if self.batch.spells is None else self.workspace.under_loss
        sets = design.sets_within(train) if isinstance(design, SurvivalDesign) else None
        offset = np.zeros(len(batch)) if batch.offsets is None else batch.offsets
        weights = batch.row_weights * train[self.cells]
        return Search(
            self.columns, Outcome(loss, batch.responses, weights, offset, sets), self.wanted
        )

    def _with_card(self, model: Model, means: Matrix) -> Model:
        """From more of the held-out rows than the sample has, since only a fold or so was tried."""
        if model.own_units or model.survival or not model.sample.scorecard:
            return model
        rows = np.flatnonzero(np.isfinite(means[:, 0]))
        rows = rows[:: len(rows) // MOST_SCORED + 1]
        folds = self.cells[rows] if 2 * self.workspace.folds.cells < len(rows) else None
        card = scorecard_of(self.workspace.source, self.batch[rows], means[rows], True, folds)
        return replace(model, sample=replace(model.sample, scorecard=card))

    def _risk(self, eta: Matrix, split: Split, loss: Loss) -> float:
        """It is judged as any fit would be whose inputs were η, with coefficients of 1."""
        source, batch, outputs = self.workspace.source.under(loss), self.batch, len(eta)
        X, names = np.zeros((len(batch.Y), outputs)), tuple(map(str, range(outputs)))
        X[batch.rows] = (eta if batch.offsets is None else eta - batch.offsets).T
        encoder = replace(source.encoder, schema=Schema(names, True))
        source = replace(source, encoder=encoder, loaded=replace(batch, X=X, terms=names))
        workspace = Workspace(source, self.workspace.folds, self.workspace.seed)
        plain = Coordinates(np.arange(outputs), np.zeros(outputs), np.ones(outputs))
        judge = Judge(self.recipe.settings.own_metric, swept_design(workspace.under_loss), plain)
        B = np.eye(outputs + 1, outputs, -1)[:, :, None]
        totals = judge.totals(np.arange(outputs + 1), B, *split)
        return totals.every.item() / judge.design.weights[split.test].sum() if totals else np.nan

    def _tuning(self, risks: Vector, splits: list[Split]) -> Tuning:
        """Some folds are harder than others, so a few are scaled as a fit with no inputs scales."""
        settings, judged = self.recipe.settings, ~np.isnan(risks)
        if not judged.any():
            raise nothing_to_rank(settings.own_metric)
        weights = np.array([self.workspace.design.weights[split.test].sum() for split in splits])
        risk = np.average(risks[judged], weights=weights[judged])
        if not (judged.all() or settings.own_metric or self.read.transform or settings.loss.robust):
            null = baseline_errors(self.workspace, settings)[:, 0]
            own = np.average(null[judged], weights=weights[judged])
            risk *= ratio(np.average(null, weights=weights), own, 1.0)
        stderr = standard_error(risks[judged])
        return Tuning("cv", settings.rule, (), np.zeros(1), risk[None], stderr[None], 0)

    def _model(self, search: Search, tuning: Tuning, errors: Matrix) -> Model:
        workspace, settings, fit = self.workspace, self.recipe.settings, search.fit
        design, offset = workspace.under_loss, fit.outcome.offset
        exposure = search.weights * np.exp(offset) if has_exposure(workspace.source) else None
        learnt = Learnt.of(search, self.read, exposure, self.sampled)
        whole = design.whole(workspace.scaling(replace(settings, keep=None), design, False))
        training = replace(
            training_of(workspace, whole, settings.family),
            schema=learnt.schema,
            means=learnt.means,
            sds=np.sqrt((learnt.means * (1 - learnt.means)).clip(0)),  # of a knot, a little over
            exposures=learnt.exposures,
        )
        coef, terms, outputs = learnt.coef, np.arange(len(learnt.means)), len(learnt.coef)
        intercept = fit.intercept - fit.intercept.mean() * fit.outcome.loss.coupled
        df, deviance = np.array([fit.df]), np.array([fit.outcome.deviance(fit.eta)])
        units = Units(np.zeros(len(terms)), np.zeros(outputs), np.ones(len(terms)))
        listed = Leveled((terms,) * outputs, tuple(coef[:, :, None]), intercept[None])
        model = Model(
            *(self.recipe.method.name, self.recipe.arguments(), training, terms, coef, intercept),
            *(
                df,
                deviance,
                learnt.result,
                Path("", np.zeros(1), df, deviance, units, terms, listed),
            ),
            *(tuning, predictions_of(design, errors, "cv"), None),
        )
        model = with_levels(model)
        eta = (fit.eta[:, self.sampled] - offset[self.sampled]).T
        eta -= intercept * model.loss.has_levels
        binning = Lazy(partial(Binning.of_numbers, score_of(eta, model.loss.coupled), between=True))
        model = replace(model, profile=replace(model.profile, predictions=binning))
        model = with_past(model, workspace, settings)
        if isinstance(design, SurvivalDesign):
            model = with_survival(model, design, errors[:, 0], fit.eta[0] - offset)
        model = with_sample(model, workspace.inputs, errors)
        model = replace(model, profile=replace(model.profile, column_spreads=learnt.column_spreads))
        return with_own_units(model, design.sample.batch, errors, eta)


def _columns(
    read: FormulaSchema, products: tuple[tuple[int, ...], ...], cells: RawCells, rows: Index
) -> tuple[list[Column], list[tuple[int, int]]]:
    """Each factor has a table of its own, however the formula crosses it; and those crossings."""
    if any(len(each) > 2 for each in products):
        raise SettingError(
            "An additive model crosses two columns at most, and ", Argument("formula"), " has more."
        )
    columns: dict[object, Column] = {}
    keys = []
    for factor in read.formula.factors:
        own = {(type(x), x.factor.argument): x for x in columns_of(factor, cells, rows, read)}
        columns |= own | columns
        keys.append([list(columns).index(key) for key in own])
    crossed = (product(keys[each[0]], keys[each[1]]) for each in products if len(each) == 2)
    return list(columns.values()), [pair for each in crossed for pair in each]
