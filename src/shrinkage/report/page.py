"""The report: one HTML file that holds its own pictures and asks nothing of any server."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shrinkage.errors import DataError
from shrinkage.model.evaluation.findings import Findings
from shrinkage.model.fitted import Model
from shrinkage.model.selections import Selections
from shrinkage.model.standings import Standings
from shrinkage.report import repeating
from shrinkage.report.markup import rendered
from shrinkage.report.plots import kinds
from shrinkage.report.plots import plot_evaluation as of_new_rows
from shrinkage.report.plots.plot_effect import foremost
from shrinkage.report.plots.plot_stability import plot_stability
from shrinkage.report.plots.plot_tables import foremost_tables
from shrinkage.report.presenting import Presentation
from shrinkage.report.words import coefficients, measures
from shrinkage.report.words.content import Content, Table
from shrinkage.report.words.of_comparison import comparison_content, ranked
from shrinkage.report.words.of_evaluation import evaluation_content
from shrinkage.report.words.of_model import LONGEST_NAME, model_content
from shrinkage.report.words.of_stability import stability_content
from shrinkage.report.words.wording import method_name, shortened
from shrinkage.runtime.writing import replacing
from shrinkage.version import __version__

MOST_LISTED_TERMS = 1000
MOST_EFFECTS, MOST_TABLES = 4, 12
_OF_TABLES = {
    "coef": "How far each table's values are spread over the rows. It describes the model, and "
    "need not be a cause.",
    "effect": "The prediction as one column changes and the rest of the model stays at its "
    "average, with a 95% interval. Ticks along the foot, or shares beside levels, show where the "
    "rows are. A heat map shows what a pair adds to its two columns' own effects.",
}
PLAIN = Presentation()
_OPTIONS: dict[str, dict[str, Any]] = {"risk": {"root": True}}
_NAMING = ("coef", "subsets", "path", "loadings")
_BY_ROW = ("predicted", "residuals")
_INCHES = (5.0, 3.8)  # small, so that the lettering can still be read at a phone's width
_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, so that every script has its glyphs
    "svg.hashsalt": "shrinkage",  # the same fit gives the same file
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.edgecolor": "#6b7280",
}


@dataclass(frozen=True)
class Picture:
    title: str
    reading: str
    address: str


def write_model_report(
    model: Model,
    path: str | os.PathLike[str],
    command: str | None = None,
    test: Findings | None = None,
    presentation: Presentation = PLAIN,
) -> None:
    """`command` is the shell command that repeats the run; without it, Python is shown."""
    model = presentation.of(model)
    content = model_content(model, test)
    _write(
        path,
        replace(content, title=presentation.title or content.title),
        _leading(model, test),
        model,
        coefficients.model_tables(model, MOST_LISTED_TERMS),
        command or repeating.fit_call(model),
        not measures.is_useless(model),
    )


def _leading(model: Model, test: Findings | None) -> Picture | None:
    """What the readers of classes, and of counts and amounts, look at first."""
    name = "calibration" if model.loss.classes else "lift"
    if not (kind := kinds.KINDS[name]).suits(model):
        return None
    if test:
        return _of_new_rows(replace(test, model=model), name)
    return picture(partial(kinds.plot_model, model, name), kind.title, kind.reading)


def _of_new_rows(found: Findings, name: str, column: str | None = None) -> Picture:
    kind, draw = of_new_rows.KINDS[name], of_new_rows.plot_evaluation
    title = shortened(column, LONGEST_NAME) if column else kind.title
    return picture(partial(draw, found, name, column=column), title, kind.reading)


def write_evaluation_report(
    found: Findings, path: str | os.PathLike[str], title: str | None = None, command: str = ""
) -> None:
    content = evaluation_content(found)
    if not content.tables:
        raise DataError("With no target and no training bands there is nothing to report.")
    names = [name for name, kind in of_new_rows.KINDS.items() if kind.suits(found)]
    columns = of_new_rows.foremost(found) if "actual" in names else []
    left_out = "actual", "lift" if found.model.loss.classes else "calibration"
    pictures = [_of_new_rows(found, name) for name in names if name not in left_out]
    page = rendered(
        "page.html",
        content=replace(content, title=title or content.title),
        heading="How well it holds" if found.scorecard else "What has moved",
        opening=pictures[0] if pictures else None,
        pictures=pictures[1:],
        pictured="A closer look",
        effect=of_new_rows.KINDS["actual"],
        effects=[
            _of_new_rows(found, "actual", x)
            for x in columns[: len(found.request.by) or MOST_EFFECTS]
        ],
        by_column="Where it holds",
        outputs=() if found.model.loss.coupled else found.model.output_names,
        output="response",
        longer=(),
        repeat=command.splitlines(),
        version=__version__,
    )
    with replacing(path) as file:
        file.write(page)


def write_comparison_report(
    standings: Standings,
    models: dict[str, Model],
    path: str | os.PathLike[str],
    command: str | None = None,
    tests: dict[str, Findings] | None = None,
    presentation: Presentation = PLAIN,
) -> None:
    """The standings, then a closer look at the best method."""
    models = {name: presentation.of(model) for name, model in models.items()}
    differences = picture(
        partial(kinds.plot_comparison, standings),
        "How far each method is behind the best",
        "A method whose interval does not reach zero is measurably worse than the best.",
    )
    best_first = {row.method: models[row.method] for row in ranked(standings)}
    content, beaten = comparison_content(standings, models, tests), standings.baseline.beaten
    _write(
        path,
        replace(content, title=presentation.title or content.title),
        differences if len(models) > 1 else None,
        models[standings.best.method],
        coefficients.side_by_side(best_first, MOST_LISTED_TERMS) if beaten else (),
        command or repeating.compare_call(models),
        beaten,
    )


def write_stability_report(
    found: Selections, path: str | os.PathLike[str], title: str | None, command: str = ""
) -> None:
    content = stability_content(found)
    page = rendered(
        "page.html",
        content=replace(content, title=title or content.title),
        heading="What would be chosen again",
        opening=picture(
            partial(plot_stability, found),
            "How often each column was chosen",
            "A column is stable if it reaches the dashed line.",
        ),
        pictures=(),
        effects=(),
        repeat=command.splitlines(),
        version=__version__,
    )
    with replacing(path) as file:
        file.write(page)


def _write(
    path: str | os.PathLike[str],
    content: Content,
    opening: Picture | None,
    model: Model,
    longer: Sequence[Table],
    repeat: str,
    telling: bool,
) -> None:
    """Unless the model is `telling`, no picture names a column."""
    # Where y is mostly 0, a dot for each row shows nothing.
    rare = (
        model.loss.logarithmic and 2 * (model.sample.actual == 0).sum() > model.sample.actual.size
    )
    pictures = [
        picture(
            partial(kinds.plot_model, model, name, **_OPTIONS.get(name, {})),
            kind.title,
            _OF_TABLES.get(name, kind.reading) if model.is_learnt else kind.reading,
        )
        for name, kind in kinds.KINDS.items()
        if kind.suits(model) and name != "effect" and (telling or name not in _NAMING)
        if not (opening and opening.title == kind.title) and not (rare and name in _BY_ROW)
    ]
    # No one wavelength can change alone: the coefficients along the spectrum stand in.
    telling &= not measures.is_spectrum(model)
    effect, drawn = kinds.KINDS["effect"], list[str]()
    if telling and effect.suits(model):
        drawn = foremost(model, MOST_TABLES if model.is_learnt else MOST_EFFECTS)
    if model.is_learnt:
        effect = replace(effect, reading=_OF_TABLES["effect"])
        pairs = foremost_tables(model, MOST_EFFECTS * telling, 2)
        drawn += [model.training.schema.columns[place] for place in pairs]
    effects = [
        picture(
            partial(kinds.plot_model, model, "effect", column=name),
            shortened(name, LONGEST_NAME),
            "The prediction as this column changes.",
        )
        for name in drawn
    ]
    page = rendered(
        "page.html",
        content=content,
        heading="How well it predicts",
        opening=opening,
        pictured=f"The {method_name(model.method)} fit",
        by_column="The columns that matter most",
        outputs=model.output_names,
        output="class" if model.loss.coupled else "response",
        pictures=pictures,
        effect=effect,
        effects=effects,
        longer=[table for table in longer if table not in content.tables],
        repeat=repeat.splitlines(),
        version=__version__,
    )
    with replacing(path) as file:
        file.write(page)


def picture(draw: Callable[[Axes], object], title: str, reading: str) -> Picture:
    """As an image of its own, so that nothing in it can run or touch the page."""
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(_INCHES, layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None})
    address = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return Picture(title, reading, address)
