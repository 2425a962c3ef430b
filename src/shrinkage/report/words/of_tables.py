"""What is said of an additive model's tables, of a rating table, and of a user's adjustments."""

from collections import Counter

import numpy as np

from shrinkage.errors import counted
from shrinkage.model import rating
from shrinkage.model.fitted import Model
from shrinkage.model.parts.results import AdditiveResult
from shrinkage.report.words.content import Table
from shrinkage.report.words.of_family import scale_of_coefficients
from shrinkage.report.words.wording import number, series, shortened
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.schema import MISSING_LEVEL
from shrinkage.terms.expressions import Call
from shrinkage.terms.factors import Curve, Factor, Levels

LONGEST_NAME = 48
MANY_LEVELS = 20  # such a column goes last


def how_it_was_found(model: Model) -> str:
    schema = model.training.schema
    assert isinstance(schema, FormulaSchema)
    pairs = [shortened(x.name, LONGEST_NAME) for x in schema.formula.terms if len(x.factors) == 2]
    shape = "a few flat steps" if model.arguments["shape"] == "steps" else "a curve"
    said = f"Each number has {shape}, and the evidence set every penalty."
    if pairs:
        said += f" It has {counted(len(pairs), 'pair')}: {series(pairs, 3)}."
    elif model.arguments["pairs"]:
        said += " It found no pair of columns that act together."
    ways = {"up": "rises", "down": "falls"}
    given = (model.arguments.get("monotone") or {}).items()
    held = [f"{ways[way]} with {shortened(name, LONGEST_NAME)}" for name, way in given]
    return f"{said} The prediction only {series(held, 6)}." if held else said


def tables_of(model: Model, most: int) -> list[Table]:
    """Of an additive model, in place of its coefficients."""
    result, schema = model.result, model.training.schema
    assert isinstance(result, AdditiveResult)
    assert isinstance(schema, FormulaSchema)
    used, formula = model.selected, schema.formula
    rows = [
        [
            schema.columns[place],
            " × ".join(_shape(formula.factors[each]) for each in formula.terms[place].factors),
            f"{result.table_df[place]:.1f}",
            number(result.table_sd[place], 3),
        ]
        for place in used[np.argsort(-result.table_sd[used], kind="stable")][: most // 2]
    ]
    idle = [
        shortened(x, LONGEST_NAME) for place, x in enumerate(schema.columns) if place not in used
    ]
    notes = [
        "The spread is the standard deviation of a table's values over the rows.",
        scale_of_coefficients(model).replace("Coefficients", "Values"),
        f"These are the largest {len(rows)} of {len(used):,}." * (len(rows) < len(used)),
        f"With no effect: {series(idle, 8)}." if idle else "",
    ]
    head, note = ["term", "shape", "df", "spread"], " ".join(filter(None, notes))
    return [Table("Tables", head, rows, note, words=2), *_rating(model, most)] if rows else []


def _shape(factor: Factor) -> str:
    if isinstance(factor, Curve):
        return counted(len(factor.knots), "knot")
    assert isinstance(factor, Levels)
    if isinstance(factor.argument, Call) and factor.argument.function == "bands":
        return counted(len(set(factor.levels) - {MISSING_LEVEL}), "band")
    return counted(len(factor.levels), "level")


def _rating(model: Model, most: int) -> list[Table]:
    if model.arguments["shape"] != "steps" or not rating.is_tabular(model):
        return []
    used = {rating.BASE, *(model.training.schema.columns[place] for place in model.selected)}
    every = [row for row in rating.rating_table(model, "largest") if row["column"] in used]
    sizes = Counter(row["column"] for row in every)
    every.sort(key=lambda row: sizes[row["column"]] > MANY_LEVELS)
    last = list(every[0])[-1]
    rows = [
        [x["column"], x["level"], number(x["weight"]), number(x[last], 3)] for x in every[:most]
    ]
    how = "times one relativity" if last == "relativity" else "plus one effect"
    note = f"Each row gets the base, {how} from every column."
    note += f" These are the first {len(rows):,} of {len(every):,} lines." * (
        len(rows) < len(every)
    )
    return [Table("Rating table", ["column", "level", "weight", last], rows, note, words=2)]


def of_adjustments(model: Model) -> str:
    if not model.adjustments:
        return ""
    return (
        f"It was adjusted in {counted(len(model.adjustments), 'place')} after it was fitted. Its "
        "figures of error are from before that, so evaluate it again."
    )


def adjustment_tables(model: Model) -> list[Table]:
    rows = [[name, *map(number, values)] for name, values in model.adjustments.items()]
    what = "relativities" if rating.has_relativities(model) else "coefficients"
    return [Table("Adjustments", ["term", "fitted", "set to"], rows, f"These are {what}.")] * bool(
        rows
    )
