"""What every estimator does."""

import os
import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from shrinkage.arguments import (
    Columns,
    Criterion,
    Data,
    DeviceName,
    Family,
    Folding,
    Metric,
    Missing,
    Numbers,
    PerColumn,
    Rule,
    Scale,
    Seed,
    Steps,
    Values,
)
from shrinkage.arrays import Array, read_only
from shrinkage.errors import DataWarning, SettingError, warn
from shrinkage.estimators.classifying import accuracy, has_classes, has_events, loss_of, tagged
from shrinkage.estimators.docstrings import with_shared
from shrinkage.estimators.evaluation import Evaluation
from shrinkage.jobs import fitting
from shrinkage.jobs.recipe import Recipe
from shrinkage.methods.base import Method
from shrinkage.model import rating
from shrinkage.model.adjusting import adjusted
from shrinkage.model.evaluation.reading import on_new_data
from shrinkage.model.evaluation.request import Request
from shrinkage.model.explanation import inference, term_tests
from shrinkage.model.explanation.explaining import Explanation, explanation
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import Lazy
from shrinkage.model.parts.path import Path, Tuning
from shrinkage.model.parts.results import Result
from shrinkage.model.prediction import outcomes, predicting
from shrinkage.model.storage import store
from shrinkage.report.presenting import Presentation
from shrinkage.report.summary import Summary, model_summary
from shrinkage.runtime import memory
from shrinkage.settings import Settings, reusable
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.intake.family import for_family
from shrinkage.table.intake.formulas import with_formula
from shrinkage.table.intake.inputs import Inputs
from shrinkage.table.roles.spells import as_columns, require_strata_suit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ESTIMATORS: dict[str, type["Regressor"]] = {}  # by their own names and their methods', for `load`


_PREDICTING = frozenset({"coef_", "intercept_", "dual_coef_", "lasso_coef_", "classes_"})


@cache
def _arguments_of(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def _feature_names(model: Model) -> Sequence[str] | None:
    """Tools that find a coefficient for each name pair them in order, so the order must agree."""
    schema = model.training.schema
    columns = schema.inputs.columns
    if (
        model.features is None
        and len(model.terms) == len(columns)
        and isinstance(schema, FormulaSchema)
    ):
        sources = [schema.sources[owner] for owner in schema.owners[model.terms]]
        names = [name for each in sources for name in each]
        if tuple(names) != columns:
            return names if sorted(names) == sorted(columns) else model.term_names
    return columns if schema.inputs.named else None


# A dataclass writes the explicit __init__ from which scikit-learn reads the arguments.
@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Every estimator minimises Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + penalty(θ), where θⱼ = βⱼsⱼ.

    The arguments below are shared, and keyword only.

    Args:
        formula: The target and the terms, as in `"log(price) ~ . - id + spline(area) + area:zone"`.
            It is parsed, never run. Each of its terms then takes the place of a column in `keep`,
            `penalty_factor`, `prior_scale`, subsets and `selected_`.
        family: The loss. None is squared error. `"binomial"`, `"multinomial"`, `"poisson"`,
            `"negbin"`, `"gamma"`, `"tweedie(1.5)"` and `"ordinal"` put their deviance at
            η = offset + b₀ + x·β in the place of each square. Those of classes make a classifier.
            `GLM`, `Ridge`, `Lasso`, `ElasticNet`,
            `Stepwise`, `PCR` and `PLS` take them, `"cox"` for times to an event, and `"huber"` or
            `"huber(30)"` for a y with outliers. `"quantile(0.9)"` is for `GLM`, `Lasso`, `PCR` and
            `PLS`.
        metric: What held-out rows are judged by: the `"deviance"`, which is the loss itself;
            `"mae"` or `"mse"`; for classes also `"error"`, `"auc"` (as 1 − AUC) or `"brier"`;
            for Cox's model only `"concordance"` (as 1 − C).
        scale: What sⱼ is, in θⱼ = βⱼsⱼ. `"auto"`: the column's standard deviation, but 1 for a
            column of 0s and 1s. `"sd"`: the standard deviation for every column. `"none"`: 1.
        prior_scale: The size expected of each βⱼ, by name or in order. Then sⱼ = 1/prior_scaleⱼ.
        penalty_factor: Multiplies a column's term of the penalty, by name or in order. 0 keeps
            the column, and infinity excludes it.
        keep: Columns that are always in the model and never shrunk: names, or a mask.
        fit_intercept: Without an intercept b₀, nothing is centred.
        criterion: What to tune by: `"cv"`, `"loo"`, `"alo"` (approximate leave-one-out), `"gcv"`,
            `"aic"`, `"bic"` or `"cp"`. `"auto"` is `"cv"`, but for ridge and kernel ridge under
            squared error `"loo"`, unless folds are asked for.
        cv: A number of folds (10 by default), a fold label for each row, a scikit-learn splitter,
            or (train, test) pairs.
        rule: `"min"`, or `"1se"` for the simplest model within one standard error of the best.
        random_state: Seeds the folds.
        missing: For numeric inputs: `"error"`, `"drop"` the row, fill in the training `"mean"`,
            or `"indicate"`: fill it in, and add a term `missing(x)` for each column with gaps.
        device: Where to fit. None is where X lies. `"cuda"` sends the data to a GPU, through
            PyTorch or CuPy, and `"cpu"` fetches it from one.
        preprocess: Steps that treat each row's spectrum, which is its numeric inputs in their
            order: `"snv"`, `"msc"`, `"detrend"` and `"savgol(11, 2, 1)"` (window, degree,
            derivative). Coefficients are then those of the treated spectrum.

    Attributes:
        coef_: β, in the user's units; (responses, terms) for a two-dimensional y, and
            (classes, terms) for the multinomial family. Binomial's are for `classes_[1]`.
            It is read-only, as `intercept_` is.
        intercept_: b₀, so that `intercept_ + X @ coef_.T` is `linear_predictor(X)`.
        classes_: For a family of classes, their labels in order; 0 and 1 for shares.
        terms_: The name of each entry of `coef_`.
        selected_: The input columns with a coefficient that is not zero: names, or for an array
            their numbers.
        df_: The effective degrees of freedom, without the intercept.
        deviance_: The weighted sum of the loss over the rows.
        family_: The loss, with any argument that was found from the data: `"huber(2.5)"`.
        theta_: For `"negbin"`, θ in the variance μ + μ²/θ.
        cuts_: For `"ordinal"`, c in P(y ≤ k) = logistic(cₖ − η). The intercept is then 0.
        rss_: The same, under squared error.
        path_: The whole family of fits.
        tuning_: The risk curve and the point chosen; None if nothing was tuned.
        n_features_in_: The number of input columns.
        feature_names_in_: Their names, if X had any. Where a formula gives as many coefficients as
            it has columns, they are in the order of `coef_`.
    """

    scale: Scale = "auto"
    prior_scale: PerColumn = None
    penalty_factor: PerColumn = None
    keep: Columns = None
    fit_intercept: bool = True
    criterion: Criterion = "auto"
    cv: Folding = None
    rule: Rule = "min"
    random_state: Seed = 0
    missing: Missing = "error"
    family: Family = None
    metric: Metric = "deviance"
    formula: str | None = None
    device: DeviceName = None
    preprocess: Steps = None

    _method: ClassVar[type[Method]]
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    if TYPE_CHECKING:
        _model: ClassVar[Model]
        coef_: ClassVar[Array]
        intercept_: ClassVar[Any]
        path_: ClassVar[Path]
        tuning_: ClassVar[Tuning | None]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_method" in vars(cls):
            ESTIMATORS[cls.__name__] = ESTIMATORS[cls._method.__name__] = cls
            cls.__doc__ = cls.__doc__ and with_shared(cls.__doc__, Regressor.__doc__ or "")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _PREDICTING:
            raise AttributeError(
                f"{name} cannot be set: predictions and saved files come from the fit itself. To "
                "fix a part of η, fit again with it as the offset."
            )
        super().__setattr__(name, reusable(value) if name == "cv" else value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._lock()  # a copied array is writable again

    @property
    def _estimator_type(self) -> str:
        """scikit-learn 1.6 reads this in places, and not the tags."""
        return "classifier" if has_classes(self) else "regressor"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Reached only where there is no such attribute yet."""
            if name not in vars(self).get("_later", ()):
                return object.__getattribute__(self, name)
            return self._later[name].get()

    @memory.explained()
    def fit(
        self,
        X: Data,
        y: Values | None = None,
        sample_weight: Values | None = None,
        groups: Values | None = None,
        time: Values | None = None,
        offset: Values | None = None,
        exposure: Values | None = None,
        strata: Values | None = None,
    ) -> Self:
        """Fit, and tune whatever was not fixed.

        Args:
            X: An array, a sparse matrix, a pandas, polars or Arrow table, a Dask array or frame,
                a CuPy or PyTorch array, or a `scan` of files.
            y: One response or several. Beside a table, this and the rest may name columns.
                The left side of a `formula` takes its place. Cox's model needs the columns
                (time, event) or (start, stop, event). A binomial one takes labels, shares, or the
                counts (successes, failures).
            sample_weight: A weight of 0 leaves a row out.
            groups: The rows of a group stay in one fold.
            time: Each fold is predicted from earlier ones only.
            offset: Added to η, and not fitted.
            exposure: For counts and amounts: what the mean is in proportion to. This and the
                offset may be one number for every row.
            strata: For Cox's model: labels, each of which has a baseline hazard of its own. With
                several columns, each set of labels has.
        """
        recipe = self._recipe()
        inputs = Inputs(X, y, sample_weight, groups, time, offset, exposure, strata)
        inputs = with_formula(inputs.keeping(self.keep), self.formula)
        inputs = for_family(inputs, self.family)
        is_single = not inputs.loss.quadratic or recipe.method.learns_terms
        if is_single and getattr(inputs.y, "shape", ())[1:] == (1,):
            text = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(text, DataConversionWarning, stacklevel=2)
        return self._adopt(fitting.fit(recipe, inputs))

    def predict(
        self,
        X: Data,
        offset: Values | None = None,
        exposure: Values | None = None,
        strata: Values | None = None,
        threshold: float | None = None,
    ) -> Array:
        """Each row's mean, or its likeliest class. A table's columns are found by name.

        An offset or exposure that `fit` took from a column is looked up again. One that was an
        array must be given. Cox's model predicts η, which `strata` do not change. Of two classes
        the second is predicted where its chance is above `threshold`, by default a half.
        """
        model = self._fitted()
        outcomes.require_threshold(model, threshold)
        eta = outcomes.linear(model, X, offset, exposure, for_means=True)
        values: Array = model.shaped(outcomes.predicted(model, eta, threshold), axis=1)
        return values

    def linear_predictor(
        self,
        X: Data,
        offset: Values | None = None,
        exposure: Values | None = None,
        strata: Values | None = None,
    ) -> Array:
        """η = offset + b₀ + x·β: a column a response or class. A log target stays a log."""
        model = self._fitted()
        eta: Array = model.shaped(outcomes.linear(model, X, offset, exposure), axis=1)
        return eta

    @available_if(has_classes)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data, offset: Values | None = None) -> Array:
        """For a family of classes: (rows, classes), in the order of `classes_`."""
        model = self._fitted()
        return outcomes.probabilities(model, outcomes.linear(model, X, offset))

    @available_if(has_classes)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Data, offset: Values | None = None) -> Array:
        """The log of `predict_proba`, which stays finite where that rounds to 0."""
        model = self._fitted()
        return model.loss.link.log_chances(outcomes.linear(model, X, offset))

    @available_if(has_classes)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Data, offset: Values | None = None) -> Array:
        """For two classes, η of the second (binomial: its log odds). For more, η of each."""
        eta = self.linear_predictor(X, offset)
        return eta[:, 1] - eta[:, 0] if eta.shape[1:] == (2,) else eta

    @available_if(has_events)  # type: ignore[untyped-decorator]
    def predict_survival(
        self, X: Data, times: Numbers, strata: Values | None = None, offset: Values | None = None
    ) -> Array:
        """For Cox's model: (rows, times), the chance of no event by each time.

        It is from Breslow's baseline hazard, and stays level after the last event of training.
        `strata` are looked up or given again, as an offset is.
        """
        return outcomes.surviving(self._fitted(), X, times, strata, offset)

    @available_if(has_events)  # type: ignore[untyped-decorator]
    def survival_interval(
        self,
        X: Data,
        times: Numbers,
        level: float = 0.95,
        strata: Values | None = None,
        offset: Values | None = None,
    ) -> Array:
        """For a Cox `GLM`: (rows, times, 2), the log-log interval of `predict_survival`."""
        return outcomes.survival_interval(self._fitted(), X, times, level, strata, offset)

    @available_if(has_events)  # type: ignore[untyped-decorator]
    def check_hazards(self) -> list[dict[str, Any]]:
        """For a Cox `GLM`: score tests of proportional hazards, against Kaplan–Meier time.

        The rows are as in `term_tests`, with one more for `"(all)"`. A small p says that the
        term's effect changes with time.
        """
        return term_tests.check_hazards(self._fitted())

    def predict_interval(
        self,
        X: Data,
        level: float = 0.95,
        sample_weight: Values | None = None,
        offset: Values | None = None,
        exposure: Values | None = None,
    ) -> Array:
        """(rows, 2), or (rows, responses, 2): where a new response falls with chance `level`.

        A tuned fit's widths follow its held-out errors, where those vary with the prediction, an
        input or the weight. `sample_weight` is that of the new rows, if it is known.
        """
        model = self._fitted()
        predicting.require_intervals(model, level)
        job, roles = partial(predicting.intervals, model), {"offset": offset, "exposure": exposure}
        found, given = outcomes.with_offset(model, X, job, sample_weight=sample_weight, **roles)
        outcomes.require_weights(weights := given.get("sample_weight"))
        ends = predicting.bounds(
            model, found, level, given["offset"], weights, outcomes.exposure_of(model, given)
        )
        shaped: Array = model.shaped(ends, axis=1)
        return shaped

    def score(
        self,
        X: Data,
        y: Values | None = None,
        sample_weight: Values | None = None,
        offset: Values | None = None,
        exposure: Values | None = None,
        strata: Values | None = None,
    ) -> float:
        """R²; for classes, accuracy; for Cox, concordance; else the share of deviance explained.

        The null model keeps any offset or exposure. Beside a table, the other arguments may name
        columns, and a formula's y may be left out.
        """
        model = self._fitted()
        require_strata_suit(model.loss, strata)
        if survival := model.survival:
            y = survival.columns if y is None and model.arguments.get("formula") else as_columns(y)
            roles = {"offset": offset, "exposure": exposure, "strata": survival.strata_role(strata)}
            return outcomes.concordance(
                outcomes.answered(model, X, y, sample_weight=sample_weight, **roles)
            )
        if y is None and model.arguments.get("formula") and (names := model.training.targets):
            y = names[0] if model.training.one_dimensional else names
            y = (*names, failures) if (failures := model.training.failures) else y
        answers = outcomes.answered(
            model, X, y, sample_weight=sample_weight, offset=offset, exposure=exposure
        )
        if model.training.classes:
            return accuracy(model, answers)
        if model.loss.quadratic and not answers.offset.any():
            return float(
                r2_score(
                    answers.y, outcomes.predicted(model, answers.eta), sample_weight=answers.weights
                )
            )
        return outcomes.explained(model, answers)

    def evaluate(
        self,
        X: Data,
        y: Values | None = None,
        *,
        sample_weight: Values | None = None,
        by: str | int | Sequence[str | int] | None = None,
        times: Numbers = None,
        costs: tuple[float, float] | None = None,
        offset: Values | None = None,
        exposure: Values | None = None,
        strata: Values | None = None,
    ) -> Evaluation:
        """Judge the model on new rows: whether it holds, where it does not, and what has moved.

        Args:
            X: Any data that `predict` takes. It is read in batches.
            y: The target, by default under the name that it had in training. Where there is none,
                only drift is measured.
            sample_weight: A weight of 0 leaves a row out.
            by: Columns along which to set actual against expected. They need not be inputs.
            times: For Cox's model: when to judge the chances of survival.
            costs: For two classes: of missing the second, and of a false alarm.
            offset: As for `predict`.
            exposure: As for `predict`.
            strata: As for `predict_survival`.
        """
        model = self._fitted()
        roles = {"y": y, "sample_weight": sample_weight, "strata": strata}
        roles |= {"offset": offset, "exposure": exposure}
        request, fill = Request.of(model, by, times, costs), model.arguments["missing"] != "error"
        (found,), cautions = on_new_data([model], X, roles, request, fill)
        for caution in cautions:
            warn(DataWarning(caution))
        return Evaluation(found)

    def explain(
        self, X: Data, offset: Values | None = None, exposure: Values | None = None
    ) -> Explanation:
        """How far each column moves each row's `linear_predictor` from the average row's."""
        return explanation(self._fitted(), X, offset=offset, exposure=exposure)

    def coef_table(self, level: float = 0.95, ratios: bool = False) -> list[dict[str, Any]]:
        """One dict a term, ready for a data frame.

        Each has `term` and `coef`, and with several outputs its `response` or `class`. It has
        `stderr`, `lower`, `upper` and `pvalue` only where they are valid: for `LeastSquares`, `GLM`
        and `DebiasedLasso`, and but for `pvalue`, from the posterior of `BayesianRidge`.
        `ratios` adds exp of the coefficient and its ends: `ratio`, `ratio_lower`, `ratio_upper`.
        """
        return inference.coef_table(self._fitted(), level, ratios)

    def term_tests(self) -> list[dict[str, Any]]:
        """For `LeastSquares` and `GLM`: Wald's test of each whole factor, spline or interaction.

        Each dict has `term`, `df`, `statistic` (on the scale of χ²) and `pvalue`.
        """
        return term_tests.term_tests(self._fitted())

    def rating_table(self, base: rating.Base = "largest") -> list[dict[str, Any]]:
        """For a model of levels, bands or steps: one dict a level, ready for a data frame.

        Each has `column`, `level`, `weight` (the exposure, where there is one), `effect` and, under
        a log link, `relativity`. The first has the column `"(base)"`. A prediction is the base
        times one relativity for each column.

        Args:
            base: The level of each column whose relativity is 1: that with the `"largest"` weight,
                the `"first"`, or a dict of levels by name.
        """
        return rating.rating_table(self._fitted(), base)

    def scorecard(
        self, points: float = 600, odds: float = 50, double: float = 20
    ) -> list[dict[str, Any]]:
        """For such a model of two classes: `column`, `level` and whole `points`, to be added up.

        A row's total is `points` at odds of `odds` to 1 against `classes_[1]`, and rises by
        `double` as they double.
        """
        return rating.scorecard(self._fitted(), points, odds, double)

    def adjust(self, changes: Mapping[str, float]) -> Self:
        """A new model, with other values for some terms or levels, such as `{"zone[B]": 1.3}`.

        Under a log link they are relativities, as `rating_table()` shows them. Otherwise they are
        coefficients. Nothing is fitted again.
        """
        return copy(self)._adopt(adjusted(self._fitted(), changes))

    def summary(self) -> Summary:
        """The fit in words and a table, for a terminal or a notebook."""
        return model_summary(self._fitted())

    def plot(self, kind: str = "coef", ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw onto `ax`, or onto a new figure.

        Args:
            kind: `"path"`, `"risk"`, `"coef"` or `"effect"`; for numbers `"residuals"` and
                `"predicted"`; for counts and amounts `"lift"` too; for classes `"calibration"`
                and `"roc"`; for Cox `"survival"`; for subsets `"subsets"`; for
                ridge `"shrinkage"`; for PCR and PLS `"scores"`, `"loadings"` and `"outliers"`.
            ax: Matplotlib axes.
            **options: `response`, a name or number, where there are several responses or classes;
                for a path, `against`: `"lam"`, `"df"` or `"norm"`; for an effect, `column`, or an
                additive model's pair as `"a:b"`; and
                for the risk, `root=True` to show a squared error by its root.
        """
        from shrinkage.report.plots.kinds import plot_model

        return plot_model(self._fitted(), kind, ax, **options)

    def report(
        self,
        path: str | os.PathLike[str],
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        units: str | None = None,
    ) -> None:
        """Write one self-contained HTML page about the fit.

        Args:
            path: The file.
            title: Its heading.
            labels: What to call input columns and the target, by their own names.
            units: The target's, such as `"$"` or `"kg"`.
        """
        from shrinkage.report.page import write_model_report

        write_model_report(self._fitted(), path, presentation=Presentation(title, labels, units))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `shrinkage.load` and `shrinkage predict`."""
        store.save(self._fitted(), path)

    def to_sql(self, table: str | Sequence[str], dialect: str = "sqlite") -> str:
        """A SELECT of the table's columns and `prediction`, which for two classes is the chance.

        Args:
            table: Its name, or the parts of one, such as `("sales", "flats")`.
            dialect: `"sqlite"`, `"duckdb"` or `"postgresql"`.
        """
        from shrinkage.model.sql.query import to_sql

        return to_sql(self._fitted(), table, dialect)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "error"
        return tagged(tags, loss_of(self))

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _recipe(self) -> Recipe:
        if not hasattr(self, "_method"):
            raise SettingError("This model's method is not imported, so it cannot be fitted again.")
        named = next(kind for kind in type(self).__mro__ if "_method" in vars(kind))
        own = {name: getattr(self, name) for name in _arguments_of(self._method)}
        shared = {name: getattr(self, name) for name in _arguments_of(Settings)}
        return Recipe(self._method(**own), Settings(**shared), named.__name__)

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model

    def _adopt(self, model: Model) -> Self:
        for name in [name for name in vars(self) if name[-1] == "_" != name[0]]:
            del self.__dict__[name]
        schema = model.training.schema
        inputs = schema.inputs
        fitted: dict[str, Any] = (
            {name: model.shaped(each) for name, each in model.settings().items()}
            if type(model.result) is Result
            else {}
        )
        fitted |= {name: value for name, (_, value) in model.findings().items()}
        fitted |= {
            "deviance": model.shaped(model.deviance),
            "family": model.training.family,
            "path": model.path,
            "tuning": model.tuning,
            "n_features_in": len(inputs.columns),
        }
        fitted["intercept"] = model.shaped(model.intercept)
        if model.training.classes:
            fitted["classes"] = model.training.classes.array()
        if (names := _feature_names(model)) is not None:
            fitted["feature_names_in"] = np.array(names, object)
        if model.features is None:
            fitted["coef"] = model.shaped(model.estimates)
            fitted["terms"] = model.term_names
            places = model.selected.tolist()
            if schema.indicators and not schema.named:  # an indicator has no number in X
                by_term = np.r_[np.arange(len(inputs.columns)), schema.marked_terms]
                places = np.unique(by_term[places]).tolist()
            fitted["selected"] = [schema.columns[j] for j in places] if schema.named else places
        else:
            fitted["dual_coef"] = model.shaped(model.coef)
        later, own = dict[str, Lazy[Any]](), self.__dict__
        for name, value in fitted.items():
            (later if isinstance(value, Lazy) else own)[name + "_"] = value
        own.update(_model=model, _later=later)
        self._lock()
        return self

    def _lock(self) -> None:
        """An edit would show in the attribute, and in nothing else."""
        own = self.__dict__
        for name in _PREDICTING & own.keys():
            if isinstance(own[name], np.ndarray):
                own[name] = read_only(own[name])
