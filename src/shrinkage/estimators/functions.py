"""The functions that take or give estimators."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Any

from shrinkage.arguments import (
    Columns,
    Data,
    DeviceName,
    Family,
    Folding,
    Metric,
    Missing,
    Rule,
    Scale,
    Seed,
    Steps,
    Values,
)
from shrinkage.errors import SettingError, listing, suggestion
from shrinkage.estimators.base import ESTIMATORS, Regressor
from shrinkage.jobs import comparison
from shrinkage.jobs.comparison import DEFAULT_METHODS, Plan
from shrinkage.jobs.recipe import Recipe
from shrinkage.messages import Argument
from shrinkage.model.fitted import Model
from shrinkage.model.standings import Standings
from shrinkage.model.storage import store
from shrinkage.report.presenting import Presentation
from shrinkage.report.summary import Summary, comparison_summary
from shrinkage.runtime import memory
from shrinkage.settings import Settings, reusable
from shrinkage.table.intake.family import for_family
from shrinkage.table.intake.formulas import with_formula
from shrinkage.table.intake.inputs import Inputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Comparison:
    """What `compare` found. `comparison["lasso"]` is that estimator, fitted to all the rows.

    Attributes:
        table: One dict a method: `method`, `risk` (by the metric), `stderr`, `difference`
            from the best, its paired `difference_stderr`, `tied` and `df`.
        best: The name of the method with the least risk; or of the one with no penalty, where
            shrinking gains next to nothing.
        baseline: The `risk` and `stderr` of a model with no inputs, and whether it is `beaten`.
        recommended: `best`, or None if the baseline is not beaten.
        notes: Which methods were replaced or left out, and why.
    """

    def __init__(self, standings: Standings, models: dict[str, Model]) -> None:
        self._standings, self._models = standings, models
        self._estimators = {name: _estimator_of(model) for name, model in models.items()}
        self.table = [asdict(standing) for standing in standings.table]
        self.best = standings.best.method
        self.baseline, self.recommended = standings.baseline, standings.recommended
        self.notes = list(map(str, standings.notes))

    def __getitem__(self, method: str) -> Regressor:
        if method not in self._estimators:
            advice = " ".join([suggestion(str(method), list(self._estimators)), *self.notes])
            raise KeyError(f"{method!r} was not compared. {advice}")
        return self._estimators[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self._estimators)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def summary(self) -> Summary:
        """The standings, and the coefficients side by side."""
        return comparison_summary(self._standings, self._models)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each method's paired difference from the best, fold by fold."""
        from shrinkage.report.plots.kinds import plot_comparison

        return plot_comparison(self._standings, ax)

    def report(
        self,
        path: str | os.PathLike[str],
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        units: str | None = None,
    ) -> None:
        """Write one self-contained HTML page. The arguments are as for an estimator's `report`."""
        from shrinkage.report.page import write_comparison_report

        presentation = Presentation(title, labels, units)
        write_comparison_report(self._standings, self._models, path, presentation=presentation)


@memory.explained()
def compare(
    X: Data,
    y: Values | None = None,
    *,
    formula: str | None = None,
    methods: Sequence[str | Regressor] | None = None,
    cv: Folding = None,
    rule: Rule = "min",
    scale: Scale = "auto",
    keep: Columns = None,
    missing: Missing = "error",
    random_state: Seed = 0,
    sample_weight: Values | None = None,
    groups: Values | None = None,
    time: Values | None = None,
    family: Family = None,
    metric: Metric = "deviance",
    offset: Values | None = None,
    exposure: Values | None = None,
    strata: Values | None = None,
    device: DeviceName = None,
    preprocess: Steps = None,
) -> Comparison:
    """Tune and judge several methods on the same folds, from one reading of the data.

    Each method's error is from nested cross-validation, so tuning earns it nothing. The other
    arguments are those of the estimators and of their `fit`.

    Args:
        methods: The command line's names, or estimators. By default least squares, a subset
            search, ridge, the lasso, PCR and PLS; and for a table of 500 to 500,000 rows and at
            most 100 columns, with no formula, the additive model. An estimator keeps the settings
            that it changed from their defaults, except that all share the rows, the folds, the
            formula, the loss and the metric.
        family: Left out, it is any that the estimators name. Otherwise a target of text, or of
            0s and 1s, is taken as classes, with a notice, and any other by squared error.
    """
    methods = methods.split(",") if isinstance(methods, str) else methods
    formula = _shared("formula", formula, methods or ())
    family, metric = (
        _shared("family", family, methods or ()),
        _shared("metric", metric, methods or ()),
    )
    settings = Settings(
        cv=reusable(cv),
        rule=rule,
        scale=scale,
        keep=keep,
        missing=missing,
        random_state=random_state,
        family=family,
        metric=metric,
        formula=formula,
        preprocess=preprocess,
        device=_shared("device", device, methods or ()),
    )
    plan = Plan(
        settings,
        DEFAULT_METHODS if methods is None else [_entry(each, settings) for each in methods],
        unasked=methods is None,
    )
    inputs = Inputs(X, y, sample_weight, groups, time, offset, exposure, strata).keeping(keep)
    inputs = with_formula(inputs, formula)
    return Comparison(*comparison.compare(plan, for_family(inputs, family, plan.choosing)))


def load(path: str | os.PathLike[str]) -> Regressor:
    """The fitted estimator that `save` wrote. The file is plain JSON: loading runs no code."""
    return _estimator_of(store.load(path))


def _shared(argument: str, given: Any, methods: Sequence[object]) -> Any:
    """The one value that `compare` or its estimators have changed from the default."""
    default = getattr(Settings, argument)
    values = [given, *(getattr(each, argument) for each in methods if isinstance(each, Regressor))]
    changed = list(dict.fromkeys(value for value in values if value != default))
    if len(changed) > 1:
        raise SettingError(
            "A comparison has one ", Argument(argument), f", and was given {listing(changed)}."
        )
    return changed[0] if changed else default


def _entry(method: object, shared: Settings) -> str | Recipe:
    if isinstance(method, str):
        return method.strip()
    if not isinstance(method, Regressor):
        raise SettingError(
            Argument("methods"), f" takes names and this library's estimators, not {method!r}."
        )
    recipe, defaults = method._recipe(), vars(Settings())
    own = {
        name: value
        for name, value in vars(recipe.settings).items()
        if name not in ("cv", "missing", "random_state")
        and (value is not None if defaults[name] is None else value != defaults[name])
    }
    return replace(recipe, settings=replace(shared, **own))


def _estimator_of(model: Model) -> Regressor:
    """A plain `Regressor` can do all but refit, where the method's own class is not imported."""
    kind = ESTIMATORS.get(model.arguments["estimator"], Regressor)
    known = {field.name for field in fields(kind)}
    return kind(**{k: value for k, value in model.arguments.items() if k in known})._adopt(model)
