"""An additive model's pairs as heat maps, and how much each of its tables matters."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from shrinkage.model.explanation.table_effects import pair_table
from shrinkage.model.fitted import Model
from shrinkage.model.parts.results import AdditiveResult
from shrinkage.model.rating import has_relativities
from shrinkage.report.plots.drawing import BLUE, label, named_rows
from shrinkage.report.words import measures
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.terms.coding import Term
from shrinkage.terms.expressions import spelling
from shrinkage.terms.factors import Curve, Factor, Levels

MOST_TABLES, MOST_TICKS = 20, 12


def foremost_tables(model: Model, most: int, factors: int | None = None) -> list[int]:
    """Their places. `factors` is 1 for those of single columns, and 2 for pairs."""
    schema = model.training.schema
    assert isinstance(schema, FormulaSchema)
    assert isinstance(model.result, AdditiveResult)
    suits = [factors in (None, len(term.factors)) for term in schema.formula.terms]
    return [*measures.largest(model.result.table_sd * suits, most).tolist()]


def spreads(ax: Axes, model: Model) -> None:
    assert isinstance(model.result, AdditiveResult)
    places = foremost_tables(model, MOST_TABLES)
    heights = named_rows(ax, [model.training.schema.columns[place] for place in places])
    ax.barh(heights, model.result.table_sd[places], 0.6, color=BLUE)
    ax.set_xlabel("standard deviation of the table's values")


def heat_map(ax: Axes, model: Model, term: Term, response: int) -> None:
    """Knots are evenly spaced, so that each cell holds about as many rows of either column."""
    factors, tables = pair_table(model, term)
    table = tables[response]
    shown = [np.flatnonzero(np.abs(table).max(axis=1 - axis) > 0) for axis in (0, 1)]
    shown = [own if len(own) else np.arange(table.shape[axis]) for axis, own in enumerate(shown)]
    # One rare cell should not wash the rest out.
    reach = float(np.quantile(np.abs(table[np.ix_(*shown)]), 0.98, method="higher")) or 1.0
    mesh = ax.pcolormesh(
        table[np.ix_(*shown)], cmap="RdBu_r", norm=CenteredNorm(halfrange=reach), rasterized=True
    )
    for axis, factor, slots in zip((ax.yaxis, ax.xaxis), factors, shown, strict=True):
        names, most = (
            _names(factor),
            MOST_TICKS * (2 if axis is ax.yaxis and isinstance(factor, Levels) else 1),
        )
        marked = np.unique(
            np.linspace(0, len(slots) - 1, most if isinstance(factor, Levels) else 7)
            .round()
            .astype(int)
        )
        axis.set_ticks(
            marked + 0.5, [label(names[slots[x]], 16) for x in marked], fontsize="x-small"
        )
        axis.set_label_text(label(factor.name, 48))
    ax.tick_params("x", labelrotation=45)
    ax.grid(False)
    bar = ax.figure.colorbar(mesh, ax=ax)
    if has_relativities(model):
        bar.ax.yaxis.set_major_formatter(lambda value, _: f"{np.exp(value):.3g}")
    scale = model.loss.link.scale or ("log hazard" if model.survival else "prediction")
    bar.set_label("further relativity" if has_relativities(model) else f"added to the {scale}")


def _names(factor: Factor) -> list[str]:
    if isinstance(factor, Curve):
        spelled = spelling(factor.argument)
        return [*(spelled(float(f"{x:.5g}")) for x in factor.knots), "(missing)"]
    assert isinstance(factor, Levels)
    return list(factor.levels)
