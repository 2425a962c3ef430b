"""The groups of flags. A flag for one of the library's arguments is stored under its name."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from functools import partial

from shrinkage.catalogue import FAMILIES
from shrinkage.cli import values


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="CSV, TSV, Parquet or Excel: a file, several, a pattern, a folder, or - for stdin",
    )


def add_training(parser: ArgumentParser) -> None:
    """All that `fit` and `compare` share."""
    for add in (
        _add_columns,
        _add_family,
        _add_shrinking,
        _add_tuning,
        _add_testing,
        add_results,
        add_reading,
    ):
        add(parser)
    _add_scale(parser)


def add_resampling(parser: ArgumentParser) -> None:
    """Nothing is tuned, tested or saved."""
    for group in (_add_columns, _add_family, _add_shrinking):
        group(parser)
    add = parser.add_argument_group("halving").add_argument
    add(
        "--resamples",
        type=values.whole,
        default=100,
        metavar="N",
        help="half-samples (default 100)",
    )
    add(
        "--false-positives",
        type=values.number,
        default=1,
        metavar="X",
        help="the most false selections to expect (default 1)",
    )
    add("--groups", metavar="COL", help="keep each group's rows in one half")
    add("--time", metavar="COL", help="make the halves of whole stretches of time")
    _add_seed(add, "of the halves (default 0)")
    add = parser.add_argument_group("results").add_argument
    add("--json", action="store_true", help="print one JSON object, in place of the summary")
    add("--report", metavar="FILE", help="write a self-contained HTML page, with the plot")
    add("--title", metavar="TEXT", help="the report's heading")
    add_reading(parser)
    _add_scale(parser)
    parser.set_defaults(criterion="auto", cv=None, rule="min", metric="deviance")
    parser.set_defaults(test=None, holdout=None, labels=None, units=None)


def add_effect(parser: ArgumentParser, method: Callable[[str], str]) -> None:
    add = parser.add_argument_group("columns (COLS is a list like a,b)").add_argument
    listed = partial(add, type=values.names, action="extend", default=[], metavar="COLS")
    add("--target", required=True, metavar="COL", help="the outcome: numbers, or two labels")
    add("--treatment", required=True, metavar="COL", help="numbers, or two levels")
    add("--controls", metavar="TEXT", help="like '~ . + spline(age)'; by default all the others")
    listed("--drop", help="leave these out")
    listed("--categorical", help="read these as levels, whatever they hold")
    add("--groups", metavar="COL", help="keep each group in one fold, and cluster the error")
    add = parser.add_argument_group("estimating").add_argument
    text = "what predicts from the controls: lasso (default), or additive for curves"
    add("--method", type=method, default="lasso", metavar="NAME", help=text)
    _add_seed(add, "of the splits (default 0)")
    add("--json", action="store_true", help="print one JSON object, in place of the summary")
    add_reading(parser)


def _add_scale(parser: ArgumentParser) -> None:
    scale = parser.add_argument_group("scale").add_argument
    scale("--cluster", metavar="WHERE", help="read on Dask: 'local', or a scheduler's address")
    scale("--device", choices=("cpu", "cuda"), help="cuda fits on a GPU, through PyTorch or CuPy")


def add_results(parser: ArgumentParser, save: bool = True) -> None:
    add = parser.add_argument_group("results").add_argument
    add("--json", action="store_true", help="print one JSON object, in place of the summary")
    add("--report", metavar="FILE", help="write a self-contained HTML page")
    add("--title", metavar="TEXT", help="the report's heading")
    add(
        "--labels",
        type=values.labels,
        action="extend",
        default=[],
        metavar="COL=TEXT,..",
        help="what the report calls these columns",
    )
    add("--units", metavar="TEXT", help="the target's, in the report: such as '$' or kg")
    if save:
        add("--save", metavar="MODEL", help="write the model (of several, the best) for predict")


def add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading, where the reader's choice is wrong").add_argument
    add("--sheet", type=values.sheet, help="a sheet's name, or its number from 1")
    add("--encoding", metavar="NAME", help="such as utf-8, utf-16 or cp1250")
    add("--separator", metavar="SIGN", help="such as ';', tab, or space for lined-up columns")
    add("--decimal", metavar="MARK", help="'.' or ','")
    add("--skip", type=values.whole, metavar="N", help="the number of rows above the header")
    add("--date-order", metavar="ORDER", help="dmy, mdy or ymd, for dates like 01/02/03")
    add(
        "--first-year",
        type=values.whole,
        metavar="YEAR",
        help="the earliest that a year of two digits may be",
    )
    add(
        "--na",
        type=values.names,
        action="extend",
        default=[],
        metavar="CODES",
        help="further codes for a missing cell, as in --na='?,-999'; the model remembers them",
    )


def add_predicting(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("results").add_argument
    add("--output", metavar="FILE", help="write the CSV here, not to standard output")
    add(
        "--id",
        type=values.names,
        action="extend",
        default=[],
        metavar="COLS",
        help="copy these columns to the output",
    )
    _add_known_roles(add)
    add(
        "--threshold",
        type=values.number,
        metavar="CHANCE",
        help="two classes: predict the second above this chance (default 0.5)",
    )
    add(
        "--times",
        type=values.numbers,
        metavar="T,..",
        help="cox: add survival_T, the chance of no event by each of these times",
    )
    add(
        "--interval",
        type=values.share,
        metavar="LEVEL",
        help="add lower and upper, which hold a new value with this chance, such as 0.95; or with "
        "--times, the chance of survival",
    )
    add("--weights", metavar="COL", help="each new row's weight, which may narrow its interval")
    add(
        "--explain",
        type=values.whole,
        metavar="N",
        help="add the N columns that move each prediction most, and by how much",
    )
    add(
        "--diagnose",
        action="store_true",
        help="pcr, pls: add t2, q, and whether either flags the row as unlike the training rows",
    )


def add_evaluating(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("columns (COLS is a list like a,b)").add_argument
    listed = partial(add, type=values.names, action="extend", default=[], metavar="COLS")
    listed("--by", help="set actual against expected along each of these")
    add("--weights", metavar="COL", help="each row's weight")
    _add_known_roles(add)
    listed("--target", help="likewise")
    add = parser.add_argument_group("results").add_argument
    add("--times", type=values.numbers, metavar="T,..", help="cox: judge survival at these times")
    add(
        "--costs",
        type=values.numbers,
        metavar="MISS,ALARM",
        help="two classes: of missing the second, and of a false alarm",
    )
    add("--json", action="store_true", help="print one JSON object, in place of the summary")
    add("--report", metavar="FILE", help="write a self-contained HTML page")
    add("--title", metavar="TEXT", help="the report's heading")
    parser.set_defaults(labels=None, units=None)


def add_exporting(parser: ArgumentParser) -> None:
    add = parser.add_argument
    dialect = values.one_of(("sqlite", "duckdb", "postgresql", "postgres"))
    add(
        "--sql", type=dialect, metavar="DIALECT", help="print a query: sqlite, duckdb or postgresql"
    )
    add(
        "--table",
        metavar="NAME",
        help="a .csv or .xlsx file for the rating table or scorecard; or with --sql, the table to "
        "select from, such as SCHEMA.NAME (default data)",
    )
    add(
        "--adjust",
        type=values.pairs,
        action="extend",
        metavar="TERM=X,..",
        help="first set these relativities, or with no log link coefficients, like 'zone[B]=1.3'",
    )
    add("--save", metavar="MODEL", help="write the model as adjusted")
    add = parser.add_argument_group("the table").add_argument
    add("--base", choices=("largest", "first"), default="largest", help="each column's base level")
    number = partial(add, type=values.number, metavar="X")
    number("--points", default=600, help="two classes: a row's total at --odds (default 600)")
    number("--odds", default=50, help="to 1, against the second class (default 50)")
    number("--double", default=20, help="the points that double the odds (default 20)")


def _add_known_roles(add: Callable[..., object]) -> None:
    add("--offset", metavar="COL", help="if it is not the column that the model was fitted with")
    add("--exposure", metavar="COL", help="likewise; or one number for every row, such as 1")
    add("--strata", type=values.names, action="extend", metavar="COLS", help="likewise")


def _add_columns(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("columns (COLS is a list like a,b)").add_argument
    listed = partial(add, type=values.names, action="extend", default=[], metavar="COLS")
    listed("--target", help="what to predict (required, unless the formula says)")
    add(
        "--formula", metavar="TEXT", help="such as 'log(price) ~ . - id + spline(area) + area:zone'"
    )
    add(
        "--preprocess",
        metavar="STEPS",
        help="treat each row's spectrum: snv, msc, detrend, savgol(WINDOW,DEGREE,DERIVATIVE)",
    )
    listed("--drop", help="leave these out")
    listed("--categorical", help="read these as levels, whatever they hold")
    add("--weights", metavar="COL", help="each row's weight")
    add("--offset", metavar="COL", help="added to the linear predictor, and not fitted")
    add("--exposure", metavar="COL", help="what a count or an amount is in proportion to")
    listed("--strata", help="cox: give each level, or each set of levels, a baseline hazard")
    add(
        "--missing",
        choices=("indicate", "mean", "drop", "error"),
        default="indicate",
        metavar="HOW",
        help="an empty numeric cell: indicate (fill it in, and add a term that marks the gaps; "
        "default), mean (only fill it in), drop (the row) or error",
    )


def _add_family(parser: ArgumentParser) -> None:
    about = "; ".join(f"{name} ({family.about})" for name, family in FAMILIES.items())
    add = parser.add_argument_group("the kind of target").add_argument
    add(
        "--family",
        metavar="NAME",
        help=f"{about}. By default text, or 0s and 1s, are classes, and other numbers gaussian",
    )
    add("--order", type=values.names, metavar="LABELS", help="ordinal: its classes, lowest first")


def _add_shrinking(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("shrinking").add_argument
    paired = partial(add, type=values.pairs, action="extend", metavar="COL=X,..")
    add(
        "--scale",
        choices=("auto", "sd", "none"),
        default="auto",
        metavar="HOW",
        help="auto (standardise all but 0/1 columns; default), sd (all) or none",
    )
    paired("--prior-scale", help="the size expected of every column's coefficient")
    paired("--penalty-factor", help="multiply these columns' penalties")
    add(
        "--keep",
        type=values.terms,
        action="extend",
        metavar="COLS",
        help="never shrink these; this also makes an input of --time, --groups or --weights",
    )
    add("--fit-intercept", action=BooleanOptionalAction, default=True, help="on by default")
    add("--no-intercept", dest="fit_intercept", action="store_false", help="the same, for short")


def _add_tuning(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("tuning").add_argument
    add(
        "--criterion",
        choices=("auto", "cv", "loo", "alo", "gcv", "aic", "bic", "cp"),
        default="auto",
        metavar="NAME",
        help="auto (default), cv, or for fit: loo, alo, gcv, aic, bic, cp",
    )
    add(
        "--metric",
        choices=("deviance", "error", "auc", "brier", "mae", "mse", "concordance"),
        default="deviance",
        metavar="NAME",
        help="judge by the deviance (default), mae or mse; for classes error, auc or brier; "
        "for cox concordance",
    )
    add("--cv", type=values.folds, metavar="N|COL", help="folds (default 10), or each row's fold")
    add("--groups", metavar="COL", help="keep each group's rows in one fold")
    add("--time", metavar="COL", help="predict each fold from earlier ones only")
    add(
        "--rule",
        choices=("min", "1se"),
        default="min",
        metavar="RULE",
        help="min (default), or 1se: the simplest model within one standard error of the best",
    )
    _add_seed(add, "of the folds and the holdout (default 0)")


def _add_seed(add: Callable[..., object], text: str) -> None:
    add(
        "--seed",
        "--random-state",
        dest="random_state",
        type=values.whole,
        default=0,
        metavar="N",
        help=text,
    )


def _add_testing(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("testing").add_mutually_exclusive_group().add_argument
    add("--test", metavar="FILE", help="measure the error on this file")
    add(
        "--holdout",
        type=values.share,
        metavar="SHARE",
        help="or on this share of the rows, such as 0.2, which is then left out of the fit",
    )
