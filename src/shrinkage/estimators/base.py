"""What every estimator does."""

import os
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from shrinkage import fitting
from shrinkage.arguments import (
    Columns,
    Criterion,
    Data,
    Folding,
    Missing,
    PerColumn,
    Rule,
    Scale,
    Seed,
    Values,
)
from shrinkage.arrays import Array
from shrinkage.errors import SettingError
from shrinkage.estimators.docstrings import with_shared
from shrinkage.methods.base import Method
from shrinkage.model import new_rows, predicting, store
from shrinkage.model.fitted import Model
from shrinkage.model.later import Later
from shrinkage.model.path import Path, Tuning
from shrinkage.model.results import Result
from shrinkage.recipe import Recipe
from shrinkage.report.summary import Summary, model_summary
from shrinkage.settings import Settings, reusable
from shrinkage.table.inputs import Inputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ESTIMATORS: dict[str, type["Regressor"]] = {}  # by their own names and their methods', for `load`


# A dataclass writes the explicit __init__ from which scikit-learn reads the arguments.
@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Every estimator minimises Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + penalty(θ), where θⱼ = βⱼsⱼ.

    The arguments below are shared, and keyword only.

    Args:
        scale: What sⱼ is, in θⱼ = βⱼsⱼ. `"auto"`: the column's standard deviation, but 1 for a
            column of 0s and 1s. `"sd"`: the standard deviation for every column. `"none"`: 1.
        prior_scale: The size expected of each βⱼ, by name or in order. Then sⱼ = 1/prior_scaleⱼ.
        penalty_factor: Multiplies a column's term of the penalty, by name or in order. 0 keeps
            the column, and infinity excludes it.
        keep: Columns that are always in the model and never shrunk: names, or a mask.
        fit_intercept: Without an intercept b₀, nothing is centred.
        criterion: What to tune by: `"cv"`, `"loo"`, `"gcv"`, `"aic"`, `"bic"` or `"cp"`. `"auto"`
            is `"loo"` for ridge and kernel ridge unless folds are asked for, and otherwise `"cv"`.
        cv: A number of folds (10 by default), a fold label for each row, a scikit-learn splitter,
            or (train, test) pairs.
        rule: `"min"`, or `"1se"` for the simplest model within one standard error of the best.
        random_state: Seeds the folds.
        missing: For numeric inputs: `"error"`, `"drop"` the row, or fill in the training `"mean"`.

    Attributes:
        coef_: β, in the user's units; (responses, terms) for a two-dimensional y.
        intercept_: b₀, so that `intercept_ + X @ coef_.T` is `predict(X)`.
        terms_: The name of each entry of `coef_`.
        selected_: The input columns with a coefficient that is not zero: names, or for an array
            their numbers.
        df_: The effective degrees of freedom, without the intercept.
        rss_: The weighted residual sum of squares.
        path_: The whole family of fits.
        tuning_: The risk curve and the point chosen; None if nothing was tuned.
        n_features_in_: The number of input columns.
        feature_names_in_: Their names, if X had any.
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

    _method: ClassVar[type[Method]]
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    if TYPE_CHECKING:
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
        super().__setattr__(name, reusable(value) if name == "cv" else value)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Reached only where there is no such attribute yet."""
            if name not in vars(self).get("_later", ()):
                return object.__getattribute__(self, name)
            return self._later[name].get()

    def fit(
        self,
        X: Data,
        y: Values,
        sample_weight: Values | None = None,
        groups: Values | None = None,
        time: Values | None = None,
    ) -> Self:
        """Fit, and tune whatever was not fixed.

        Args:
            X: An array, a sparse matrix, a pandas, polars or Arrow table, a Dask array or frame,
                a CuPy or PyTorch array, or a `scan` of files.
            y: One response or several. Beside a table, this and the next three may name columns.
            sample_weight: A weight of 0 leaves a row out.
            groups: The rows of a group stay in one fold.
            time: Each fold is predicted from earlier ones only.
        """
        return self._adopt(
            fitting.fit(
                self._recipe(), Inputs(X, y, sample_weight, groups, time).keeping(self.keep)
            )
        )

    def predict(self, X: Data) -> Array:
        """One prediction for each row. A table's columns are found by name."""
        model = self._fitted()
        values = new_rows.on_new_rows(model, X, lambda rows: predicting.predictions(model, rows))
        return values[:, 0] if model.training.one_dimensional else values

    def predict_interval(self, X: Data, level: float = 0.95) -> Array:
        """(rows, 2), or (rows, responses, 2): where a new response falls with chance `level`."""
        model = self._fitted()
        values = new_rows.on_new_rows(
            model, X, lambda rows: predicting.intervals(model, rows, level)
        )
        return values[:, 0] if model.training.one_dimensional else values

    def score(self, X: Data, y: Values, sample_weight: Values | None = None) -> float:
        """R². Beside a table, `y` and `sample_weight` may name columns."""
        model = self._fitted()
        predicted, actual, weights = new_rows.with_answers(
            model, X, y, sample_weight, lambda rows: predicting.predictions(model, rows)
        )
        return float(r2_score(actual, predicted, sample_weight=weights))

    def summary(self) -> Summary:
        """The fit in words and a table, for a terminal or a notebook."""
        return model_summary(self._fitted())

    def plot(self, kind: str = "coef", ax: "Axes | None" = None, **options: str | int) -> "Axes":
        """Draw onto `ax`, or onto a new figure.

        Args:
            kind: `"path"`, `"risk"`, `"coef"`, `"residuals"` or `"predicted"`; for subsets
                `"subsets"`; for ridge `"shrinkage"`; for PCR and PLS `"scores"`, `"loadings"`
                and `"outliers"`.
            ax: Matplotlib axes.
            **options: `response`, a name or number, where there are several; and for a path,
                `against`: `"lam"`, `"df"` or `"norm"`.
        """
        from shrinkage.report.plots import plot_model

        return plot_model(self._fitted(), kind, ax, **options)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page about the fit."""
        from shrinkage.report.page import write_model_report

        write_model_report(self._fitted(), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `shrinkage.load` and `shrinkage predict`."""
        store.save(self._fitted(), path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "error"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _recipe(self) -> Recipe:
        if not hasattr(self, "_method"):
            raise SettingError("This model's method is not imported, so it cannot be fitted again.")
        named = next(kind for kind in type(self).__mro__ if "_method" in vars(kind))
        own = {field.name: getattr(self, field.name) for field in fields(self._method)}  # type: ignore[arg-type]
        shared = {field.name: getattr(self, field.name) for field in fields(Settings)}
        return Recipe(self._method(**own), Settings(**shared), named.__name__)

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model

    def _adopt(self, model: Model) -> Self:
        for name in [
            name for name in vars(self) if name.endswith("_") and not name.startswith("_")
        ]:
            delattr(self, name)
        schema, self._model = model.training.schema, model
        columns = np.array(schema.columns, object)
        fitted: dict[str, Any] = (
            {name: model.shaped(each) for name, each in model.settings().items()}
            if type(model.result) is Result
            else {}
        )
        fitted |= {name: value for name, (_, value) in model.findings().items()}
        fitted |= {
            "path": model.path,
            "tuning": model.tuning,
            "n_features_in": len(columns),
        }
        fitted["intercept"] = model.shaped(model.intercept)
        if schema.named:
            fitted["feature_names_in"] = columns
        if model.features is None:
            every = len(model.terms) == model.coef.shape[1]
            fitted["coef"] = model.shaped(model.coef if every else model.coef[:, model.terms])
            fitted["terms"] = model.term_names
            fitted["selected"] = (
                columns[model.selected] if schema.named else model.selected
            ).tolist()
        else:
            fitted["dual_coef"] = model.shaped(model.coef)
        self._later: dict[str, Later[Any]] = {}
        for name, value in fitted.items():
            (self._later if isinstance(value, Later) else self.__dict__)[f"{name}_"] = value
        return self
