"""Tables of coefficients, in the user's units."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from shrinkage.arrays import Index, Mask, Vector
from shrinkage.model.explanation.inference import sureness
from shrinkage.model.fitted import Model
from shrinkage.model.importance import importance
from shrinkage.model.parts.results import DebiasedResult
from shrinkage.report.words.content import Table
from shrinkage.report.words.measures import largest
from shrinkage.report.words.of_family import scale_of_coefficients
from shrinkage.report.words.of_tables import tables_of
from shrinkage.report.words.wording import fixed, method_name, number, shortened
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.terms.expressions import Name, columns_in
from shrinkage.terms.factors import Amount

MOST_TERMS = 40  # a longer table is cut to half of this
MOST_RESPONSES = 6
MANY_LEVELS = 5
INTERCEPT = "(intercept)"
_MEANINGS = {
    ".": "A dot is a term that the method left out.",
    "ref": "ref is the level that its column's other levels are measured from.",
    "n/a": "n/a is a figure that these rows cannot determine.",
}


def model_tables(model: Model, most: int = MOST_TERMS) -> list[Table]:
    """One table, unless each response has standard errors of its own to show."""
    if model.features is not None:
        return []
    if model.is_learnt:
        return tables_of(model, most)
    places, cut = _shown(importance(model)[model.terms], _are_levels(model)[model.terms], most, "")
    if isinstance(model.result, DebiasedResult) and len(model.terms) > most:
        places = largest(np.nan_to_num(np.abs(model.result.tvalues)).max(axis=0), most // 2)
        cut = f"These are the {len(places)} of {len(model.terms):,} terms with the least p."
    places = places[model.training.schema.display_order(model.terms[places])]
    terms, names = model.terms[places], model.output_names[:MOST_RESPONSES]
    found = {name: (axes, values) for name, axes, values in model.result.items()}
    headings = model.result.headings

    def beside(response: int) -> list[tuple[str, list[str]]]:
        columns = []
        if model.loss.ratio:
            shown = _sign(model) * model.coef[response, terms] * _stand_alone(model)[terms]
            with np.errstate(over="ignore"):
                ratios = [number(np.exp(value)) if value else "" for value in shown]
            of = (
                f" of {shortened(str(classes.later), 24)}"
                if (classes := model.training.classes) and not model.loss.several
                else ""
            )
            columns.append((model.loss.ratio + of, ["", *ratios]))
            if "stderr" in found and (sure := sureness(model)):
                ends = shown + sure.reach(0.95)[response, places] * [[-1], [1]]
                with np.errstate(over="ignore"):
                    ends = np.exp(np.where(shown, ends, np.nan)).T
                spans = ["" if np.isnan(x).any() else "–".join(map(number, x)) for x in ends]
                columns.append(("95% interval", ["", *spans]))
        for name, heading in headings.items():
            axes, values = found[name]
            first = (
                found[f"intercept_{name}"][1][response] if f"intercept_{name}" in found else None
            )
            values = values[response] if "responses" in axes else values
            if heading == "Wald":
                if model.loss.ratio:  # its interval says the same, and the line is full
                    continue
                heading = "z" if np.isinf(found["dof"][1]) else "t"
            columns.append((heading, _statistics(name, first, values[places], len(values) > 500)))
        return columns

    own = [_cells(model, response, terms) for response in range(len(names))]
    if isinstance(model.result, DebiasedResult):
        own = [["", *map(number, row[places])] for row in model.result.coef]
    if len(names) > 1 and not any("responses" in found[name][0] for name in headings):
        columns = [*zip(names, own, strict=True), *beside(0)]
        return [_table(model, "", terms, columns, cut)]
    return [
        _table(model, name, terms, [("coefficient", own[response]), *beside(response)], cut)
        for response, name in enumerate(names)
    ]


def side_by_side(models: dict[str, Model], most: int = MOST_TERMS) -> list[Table]:
    """A table for each response. `models` come best first, and the best chooses the terms."""
    if (first := next(iter(models.values()))).is_learnt:
        return tables_of(first, most)
    linear = {key: x for key, x in models.items() if x.features is None and not x.is_learnt}
    if not linear:
        return []
    key, best = next(iter(linear.items()))
    # The other methods only break ties, such as those among the terms that the best left out.
    weights = importance(best) + 1e-9 * sum(map(importance, linear.values()))
    terms, cut = _shown(weights, _are_levels(best), most, f" in the {method_name(key)} fit")
    terms = terms[best.training.schema.display_order(terms)]
    return [
        _table(best, name, terms, [(k, _cells(m, place, terms)) for k, m in linear.items()], cut)
        for place, name in enumerate(best.output_names[:MOST_RESPONSES])
    ]


def _shown(weights: Vector, levels: Mask, most: int, judge: str) -> tuple[Index, str]:
    """Which terms get a row, and what to say if not all do. Slopes come before many `levels`."""
    count, used = len(weights), np.count_nonzero(weights)
    if count <= most:
        return np.arange(count), ""
    slopes, others = (largest(weights * own, most) for own in (~levels, levels))
    if used <= most:
        return np.r_[slopes, others], f"The other {count - used:,} of {count:,} terms are zero."
    slopes = slopes[: most // 2]
    shown = np.r_[slopes, others[: max(most // 2 - len(slopes), most // 8)]]
    first = ": slopes, and then levels" * (0 < len(slopes) < len(shown))
    return shown, (
        f"These are the {len(shown)} most important of {count:,} terms{judge}, "
        f"by coefficient times the term's standard deviation{first}."
    )


def _are_levels(model: Model) -> Mask:
    """The terms of the columns that have many."""
    schema = model.training.schema
    text = np.array([column in schema.levels for column in schema.columns], bool)
    many: Mask = (text & (np.diff(schema.starts) > MANY_LEVELS))[schema.owners]
    return many


def _stand_alone(model: Model) -> Mask:
    """The terms whose exp(β) means something: not one piece among others of a column's curve."""
    schema = model.training.schema
    if not isinstance(schema, FormulaSchema):
        return np.ones(len(schema.terms), bool)
    formula, pieces = schema.formula, Counter[tuple[str, ...]]()
    for term in formula.terms:
        if len(term.factors) == 1 and (amounts := formula.amounts(term)):
            pieces[tuple(columns_in(amounts[0].argument, (Name,)))] += term.width

    def alone(factor: Amount) -> bool:
        names = tuple(columns_in(factor.argument, (Name,)))
        return len(factor.labels()) == 1 and (pieces[names] < 2 or not names)

    found: Mask = np.array([all(map(alone, formula.amounts(x))) for x in schema.term_of], bool)
    found = found[schema.owners]
    found[schema.word_terms] = False  # no text is one word alone
    return found


def _sign(model: Model) -> int:
    """Odds are shown for the later of two ordered classes, though `coef_` may be for the other."""
    return -1 if (classes := model.training.classes) and classes.descending else 1


def _cells(model: Model, response: int, terms: Index) -> list[str]:
    coef, owners = _sign(model) * model.coef[response], model.training.schema.owners
    references = ~np.isin(terms, model.terms) & np.isin(owners[terms], owners[coef != 0])
    cells = [
        number(value) if value else "ref" if reference else "."
        for value, reference in zip(coef[terms], references, strict=True)
    ]
    return [number(_sign(model) * model.intercept[response]), *cells]


def _statistics(name: str, of_intercept: float | None, values: Vector, many: bool) -> list[str]:
    if name == "pvalues":
        cells = ["<0.0001" if p < 1e-4 else fixed(p, 4) for p in values]
        if many:  # a correction for so many tests needs the digits
            cells = [
                number(p, 2) if p < 1e-3 else cell for p, cell in zip(values, cells, strict=True)
            ]
    elif name in ("tvalues", "vif", "vip"):  # whose scale is known
        cells = [fixed(value, 2) for value in values]
    else:
        cells = [number(value) for value in values]
    return ["" if of_intercept is None else number(of_intercept), *cells]


def _of_errors(model: Model) -> str:
    errors, sure = model.arguments.get("errors"), sureness(model)
    if isinstance(model.result, DebiasedResult):
        least = number(0.05 / max(len(model.terms), 1), 2)
        return f"The lasso's coefficients predict. With so many tests, ask for p below {least}."
    if errors == "cluster" and sure:
        return f"Standard errors are clustered in {sure.dof + 1:,.0f} groups."
    if not model.loss.smooth:
        return "Standard errors are by Powell's sandwich."
    return "Standard errors are robust (HC1)." * (errors == "robust")


def _table(
    model: Model, response: str, terms: Index, columns: Sequence[tuple[str, list[str]]], cut: str
) -> Table:
    head, cells = zip(*columns, strict=True)
    names = [INTERCEPT, *(model.training.schema.terms[term] for term in terms)]
    notes = [
        scale_of_coefficients(model),
        _of_errors(model) * ("std. error" in head),
        cut,
        *(text for sign, text in _MEANINGS.items() if any(sign in c for c in cells)),
    ]
    has_no_intercept = bool(model.survival) or model.loss.has_levels
    if (count := len(model.intercept)) > MOST_RESPONSES:
        outputs = "classes" if model.loss.coupled else "responses"
        notes.append(f"Only the first {MOST_RESPONSES} of {count:,} {outputs} are shown.")
    return Table(
        f"Coefficients for {response}" if response and count > 1 else "Coefficients",
        ["term", *head],
        [row for row in zip(names, *cells, strict=True) if any(row[1:])][has_no_intercept:],
        " ".join(filter(None, notes)),
    )
