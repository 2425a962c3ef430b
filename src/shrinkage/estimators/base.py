"""What every estimator does."""

import os
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from shrinkage import fitting
from shrinkage.arrays import Array, Vector
from shrinkage.methods.base import Method
from shrinkage.model import new_rows, predicting, store
from shrinkage.model.fitted import Model
from shrinkage.model.path import Path, Tuning
from shrinkage.recipe import Recipe
from shrinkage.report.summary import Summary, model_summary
from shrinkage.settings import Settings
from shrinkage.table.inputs import Inputs
from shrinkage.table.intake import role_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# A dataclass writes the explicit __init__ from which scikit-learn reads the arguments.
@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Every estimator minimises Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + penalty(θ), where θⱼ = βⱼsⱼ.

    A complexity argument takes None (build a grid and tune), one number (fit just that) or a
    sequence (tune over it). The arguments below are shared, and keyword only.

    Args:
        scale: `"auto"`: sⱼ is the column's standard deviation, but 1 for a column of 0s and 1s.
            `"sd"`: the standard deviation for every column. `"none"`: 1 for every column.
        prior_scale: The size expected of each βⱼ. Then sⱼ = 1/prior_scaleⱼ, in place of `scale`.
        penalty_factor: Multiplies a column's term of the penalty. 0 keeps it; infinity excludes it.
        keep: Columns that are always in the model and never shrunk: names, or a mask.
        fit_intercept: Without an intercept, nothing is centred.
        criterion: `"cv"`, `"loo"`, `"gcv"`, `"aic"`, `"bic"` or `"cp"`. `"auto"` is `"loo"` for
            ridge and kernel ridge unless folds are asked for, and otherwise `"cv"`.
        cv: A number of folds (10 by default), a fold label for each row, a scikit-learn splitter,
            or (train, test) pairs.
        rule: `"min"`, or `"1se"` for the simplest model within one standard error of the best.
        random_state: Seeds the folds.
        missing: For numeric inputs: `"error"`, `"drop"` the row, or fill in the training `"mean"`.

    Attributes:
        coef_: In the user's units; (responses, terms) for a two-dimensional y.
        intercept_: So that `intercept_ + X @ coef_.T` is `predict(X)`.
        terms_: The name of each entry of `coef_`.
        selected_: The input columns with a coefficient that is not zero: names, or for an array
            their numbers.
        df_: The effective degrees of freedom, without the intercept.
        rss_: The weighted residual sum of squares.
        path_: The whole family of fits.
        tuning_: The risk curve and the point chosen; None if nothing was tuned.
    """

    scale: str = "auto"
    prior_scale: Any = None
    penalty_factor: Any = None
    keep: Any = None
    fit_intercept: bool = True
    criterion: str = "auto"
    cv: Any = None
    rule: str = "min"
    random_state: Any = 0
    missing: str = "error"

    _method: ClassVar[type[Method]]
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    if TYPE_CHECKING:
        coef_: ClassVar[Array]
        intercept_: ClassVar[Any]
        path_: ClassVar[Path]
        tuning_: ClassVar[Tuning | None]

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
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
        return self._adopt(fitting.fit(self._recipe(), Inputs(X, y, sample_weight, groups, time)))

    def predict(self, X: Any) -> Array:
        """One prediction for each row. A table's columns are found by name."""
        model = self._fitted()
        values = new_rows.on_new_rows(model, X, lambda rows: predicting.predictions(model, rows))
        return values[:, 0] if model.training.one_dimensional else values

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """(rows, 2), or (rows, responses, 2): where a new response falls with chance `level`."""
        model = self._fitted()
        values = new_rows.on_new_rows(
            model, X, lambda rows: predicting.intervals(model, rows, level)
        )
        return values[:, 0] if model.training.one_dimensional else values

    def score(self, X: Any, y: Any, sample_weight: Vector | None = None) -> float:
        """R². Beside a table, `y` and `sample_weight` may name columns."""
        predicted, weights = self.predict(X), role_values(X, sample_weight)
        return float(r2_score(role_values(X, y), predicted, sample_weight=weights))

    def summary(self) -> Summary:
        """The fit in words and a table, for a terminal or a notebook."""
        return model_summary(self._fitted())

    def plot(self, kind: str = "coef", ax: "Axes | None" = None, **options: Any) -> "Axes":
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
        own = {field.name: getattr(self, field.name) for field in fields(self._method)}  # type: ignore[arg-type]
        shared = {field.name: getattr(self, field.name) for field in fields(Settings)}
        return Recipe(self._method(**own), Settings(**shared))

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
        fitted = model.details | {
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
        self.__dict__.update({f"{name}_": value for name, value in fitted.items()})
        return self
