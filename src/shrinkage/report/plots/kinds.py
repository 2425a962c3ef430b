"""The kinds of plot, and which models they suit."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from matplotlib.axes import Axes

from shrinkage.errors import SettingError, listing, suggestion
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.model.parts.results import ComponentsResult, RidgeResult, SubsetResult
from shrinkage.report.plots import (
    plot_classes,
    plot_components,
    plot_effect,
    plot_fit,
    plot_path,
    plot_risk,
    plot_survival,
    plot_totals,
)
from shrinkage.report.plots.drawing import prepared
from shrinkage.report.plots.plot_risk import plot_bias_variance, plot_comparison

__all__ = ["KINDS", "plot_bias_variance", "plot_comparison", "plot_model"]


@dataclass(frozen=True)
class Kind:
    draw: Callable[..., None]
    suits: Callable[[Model], bool]
    needs: str
    title: str
    reading: str  # how to read it, for a report's caption
    options: tuple[str, ...] = ()
    every_class: bool = False  # are drawn together, unless one is asked for


def _linear(model: Model) -> bool:
    return model.features is None


def _has_classes(model: Model) -> bool:
    return model.training.classes is not None and len(model.sample.actual) > 0


def _has_values(model: Model) -> bool:
    return model.training.classes is None and model.survival is None


def _has_tenths(model: Model) -> bool:
    card = model.sample.card if model.loss.logarithmic else None
    return card is not None and card.tenths is not None


def _tuned(model: Model) -> bool:
    return model.tuning is not None and len(model.tuning.grid) > 1


def _has_path(model: Model) -> bool:
    family = model.path
    return _linear(model) and _tuned(model) and len(family.grid) > 1 and bool(family.coefficients)


def _has_components(model: Model) -> bool:
    return isinstance(model.result, ComponentsResult) and len(model.result.explained) > 0


def _has_directions(model: Model) -> bool:
    values = now(model.result.singular_values) if isinstance(model.result, RidgeResult) else None
    return values is not None and len(values) > 0


_PATH = "a linear model tuned over a grid (a saved model drops a very large path)"
_COMPONENTS = "PCR or PLS with at least one component"
KINDS = {
    "lift": Kind(
        plot_totals.lift,
        _has_tenths,
        "a family of counts or amounts",
        "How well it separates low from high",
        "Rows are cut into tenths of equal weight by their prediction. The steeper the actual "
        "line, the more the model tells, and the two lines should agree.",
    ),
    "coef": Kind(
        plot_fit.coef,
        _linear,
        "a linear model",
        "What moves the prediction",
        "The change in the prediction (for classes and counts, on the coefficients' scale) when "
        "a term rises by one standard deviation and the others stay as they are. It describes the "
        "model, and need not be a cause.",
        every_class=True,
    ),
    "effect": Kind(
        plot_effect.effect,
        _linear,
        "a linear model",
        "Column by column",
        "The prediction as one column changes and the rest of the model stays at its average. Any "
        "column that shares a term with it is at its median or its commonest level. Ticks along "
        "the foot, or shares beside levels, show where the rows are. Far outliers are left off.",
        options=("column",),
        every_class=True,
    ),
    "predicted": Kind(
        plot_fit.predicted,
        _has_values,
        "a target of numbers",
        "Predicted against actual",
        "Each dot is a row, of at most 1,000. A perfect prediction would lie on the line.",
    ),
    "residuals": Kind(
        plot_fit.residuals,
        _has_values,
        "a target of numbers",
        "Where it errs",
        "An even band around zero is good. A curve means that the model misses a pattern, and a "
        "fan that some predictions are less sure than others.",
    ),
    "survival": Kind(
        plot_survival.survival,
        lambda model: model.survival is not None,
        "Cox's model",
        "Survival by risk group",
        "The rows are cut in thirds by their predicted risk, and each curve is what happened to "
        "one third (Kaplan–Meier). The further apart they are, the more the model tells.",
    ),
    "calibration": Kind(
        plot_classes.calibration,
        _has_classes,
        "a family of classes",
        "Whether the probabilities come true",
        "Rows are banded by their probability, of at most 1,000. Honest probabilities lie on the "
        "line, to within about the length of the bars.",
    ),
    "roc": Kind(
        plot_classes.roc,
        _has_classes,
        "a family of classes",
        "What each threshold would find",
        "Lowering the threshold moves up and to the right. The area under a curve is its AUC, and "
        "the straight line is guessing.",
    ),
    "risk": Kind(
        plot_risk.risk,
        _tuned,
        "a model tuned over a grid",
        "How much complexity pays",
        "The estimated error of each candidate, from the simplest on the left. Lower is better. "
        "The 1se rule takes the simplest within one standard error of the least.",
        options=("root",),
    ),
    "subsets": Kind(
        plot_path.subsets,
        lambda model: _has_path(model) and isinstance(model.result, SubsetResult),
        "best subset or stepwise selection, tuned over a grid",
        "The columns at each size",
        "A square marks a column that is in the model of that size.",
    ),
    "path": Kind(
        plot_path.path,
        _has_path,
        _PATH,
        "How the coefficients grow",
        "Each line is a term, from the simplest fit on the left. The largest in the chosen fit "
        "are named.",
        options=("against",),
    ),
    "shrinkage": Kind(
        plot_path.shrinkage,
        _has_directions,
        "ridge or Bayesian ridge, fitted through the singular values",
        "How much each direction is shrunk",
        "At 1 a direction is as in least squares, and at 0 it is gone. Ridge shrinks most where "
        "the inputs vary least.",
    ),
    "scores": Kind(
        plot_components.scores,
        _has_components,
        _COMPONENTS,
        "The rows on the first components",
        "Rows that lie close together have similar inputs. The percentages are shares of the "
        "inputs' variance.",
    ),
    "loadings": Kind(
        plot_components.loadings,
        _has_components,
        _COMPONENTS,
        "What the components are made of",
        "The part that each scaled term plays in the first components.",
    ),
    "outliers": Kind(
        plot_components.outliers,
        _has_components,
        _COMPONENTS,
        "Unusual rows",
        "A row far to the right follows the usual pattern, but to an extreme. A row high up does "
        "not follow it. About one ordinary new row in twenty lies beyond each limit.",
    ),
}


def suitable(model: Model) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.suits(model)]


def plot_model(model: Model, kind: str, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw onto `ax`, or onto a new figure. `Regressor.plot` lists the kinds and options."""
    if kind not in (suited := suitable(model)):
        cause = (
            f"The {kind!r} plot needs {KINDS[kind].needs}."
            if kind in KINDS
            else f"There is no {kind!r} plot."
        )
        raise SettingError(f"{cause} This model has {listing(suited, len(KINDS))}.")
    known = ("response", *KINDS[kind].options)
    if unknown := [name for name in options if name not in known]:
        raise SettingError(f"The {kind!r} plot takes {listing(known)}, not {listing(unknown)}.")
    every = KINDS[kind].every_class and model.loss.coupled and "response" not in options
    response = None if every else _response(model, options.pop("response", 0))
    ax = prepared(ax)
    KINDS[kind].draw(ax, model, response, **options)
    return ax


def _response(model: Model, response: object) -> int:
    names = model.output_names
    if isinstance(response, Integral) and -len(names) <= int(response) < len(names):
        return int(response) % len(names)
    if response not in names:
        raise SettingError(f"There is no response {response!r}. {suggestion(str(response), names)}")
    return names.index(response)
