"""The commands, and their help.

It uses argparse, so that `--help` loads nothing outside the standard library.
"""

import re
import shlex
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from shrinkage.catalogue import METHODS
from shrinkage.cli import method_flags, options, values
from shrinkage.errors import SettingError, suggestion
from shrinkage.version import __version__

_EXAMPLES = {
    "": """
  shrinkage demo
  shrinkage compare flats.csv --target price --save model.json
  shrinkage predict model.json new.csv --interval 0.95

'shrinkage COMMAND --help' lists a command's options.""",
    "demo": """
  shrinkage demo --report diabetes.html""",
    "compare": """
  shrinkage compare flats.csv --target price --drop id --report flats.html
  shrinkage compare flats.csv --formula 'log(price) ~ . + spline(area)'
  shrinkage compare flats.xlsx --target price --methods ridge,lasso,kernel
  shrinkage compare 'sales/*.parquet' --target units --time day --holdout 0.2""",
    "fit": """
  shrinkage fit ols flats.csv --target price
  shrinkage fit lasso flats.csv --target price --rule 1se --save model.json
  shrinkage fit ridge flats.csv --target price --df 5 --test later.csv
  shrinkage fit pls spectra.csv --target fat,water --components 1-10 --json""",
    "predict": """
  shrinkage predict model.json new.csv
  shrinkage predict model.json new.xlsx --id flat --interval 0.95 --output p.csv""",
    "evaluate": """
  shrinkage evaluate tariff.json next-year.csv --by age,zone --report check.html
  shrinkage evaluate churn.json june.csv --costs 20,1 --json""",
    "stability": """
  shrinkage stability genes.csv --target yield --report genes.html
  shrinkage stability forward genes.csv --target yield --false-positives 2""",
    "effect": """
  shrinkage effect pupils.csv --target score --treatment tutored --groups school
  shrinkage effect jobs.csv --target wage --treatment union --method additive""",
    "export": """
  shrinkage export model.json --sql postgresql --table sales.flats
  shrinkage export tariff.json --table tariff.xlsx""",
    "show": """
  shrinkage show model.json --report model.html""",
}


class _Parser(ArgumentParser):
    """Its errors are one line, like every other refusal."""

    def __init__(self, **given: Any) -> None:
        layout = partial(RawDescriptionHelpFormatter, width=80, max_help_position=24)
        super().__init__(formatter_class=layout, allow_abbrev=False, **given)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # First, since a misspelt --target would otherwise be reported as a missing one.
        flags = list(self._option_string_actions)
        for word in [] if self._subparsers else args:
            if (found := re.match(r"--\w[^=]*", word)) and found[0] not in flags:
                advice = suggestion(found[0], flags)
                advice = advice if advice.endswith("?") else f"See '{self.prog} --help'."
                raise SettingError(f"'{self.prog}' has no option {found[0]}. {advice}")
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        message = message.removeprefix("argument ")
        if not message.endswith((".", "?")):  # a whole sentence brings its own advice
            message += f". See '{self.prog} --help'."
        raise SettingError(message[0].upper() + message[1:])


def parse(argv: Sequence[str]) -> Namespace:
    """The arguments, with the function to `run` and the `command` that repeats the run."""
    args = _parser().parse_args(argv or ["--help"])
    if getattr(args, "formula", "") is None and not args.target:
        raise SettingError("Name what to predict with --target, or on the left of a --formula.")
    if getattr(args, "report", "") is None and (args.title or args.labels or args.units):
        raise SettingError("--title, --labels and --units are for the report. Add --report FILE.")
    if args.run.endswith(":stability") and args.data[1:] and args.data[0].lower() in METHODS:
        args.method = args.data.pop(0).lower()
    args.command = shlex.join(["shrinkage", *argv])
    return args


def _parser() -> ArgumentParser:
    parser = _Parser(
        prog="shrinkage",
        description="Exact, fast regularised regression, tuned and compared on the same folds.",
        epilog="examples:" + _EXAMPLES[""],
    )
    parser.add_argument("--version", action="version", version=f"shrinkage {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, module: str, usage: str, text: str, more: str = "") -> ArgumentParser:
        added = commands.add_parser(
            name,
            usage=f"%(prog)s {usage}[options]",
            help=text,
            description=f"{text[0].upper()}{text[1:]}.{more}",
            epilog="examples:" + _EXAMPLES[name],
        )
        added.set_defaults(run=f"shrinkage.cli.{module}:{name}")
        return added

    methods = "\n\nmethods:" + "".join(
        f"\n  {name:<9} {entry.about}" for name, entry in METHODS.items()
    )
    method = values.one_of(METHODS)
    demo = command("demo", "train", "", "compare six methods on a table of diabetes patients")
    options.add_results(demo)

    compare = command(
        "compare", "train", "DATA --target COLS ", "judge methods on the same folds", methods
    )
    options.add_data(compare)
    compare.add_argument(
        "--methods",
        type=lambda text: list(map(method, values.names(text))),
        action="extend",
        metavar="NAMES",
        help="default: ols,subset,ridge,lasso,pcr,pls, and for most tables additive",
    )
    options.add_training(compare)

    fit = command("fit", "train", "METHOD DATA --target COLS ", "fit and tune one method", methods)
    fit.add_argument("method", type=method, metavar="METHOD", help="one of those above")
    options.add_data(fit)
    options.add_training(fit)
    method_flags.add_method_flags(fit)

    usage, text = "[METHOD] DATA --target COLS ", "find the columns that would be selected again"
    stability = command("stability", "stability", usage, text, " The method is by default lasso.")
    options.add_data(stability)
    options.add_resampling(stability)
    method_flags.add_method_flags(stability)
    stability.set_defaults(method="lasso")

    usage, text = "DATA --target COL --treatment COL ", "estimate one column's effect"
    effect = command("effect", "effect", usage, text, " The other columns are its controls.")
    options.add_data(effect)
    options.add_effect(effect, method)

    predict = command("predict", "predict", "MODEL DATA ", "apply a saved model to new rows")
    predict.add_argument("model", metavar="MODEL", help="a file written by --save")
    options.add_data(predict)
    options.add_predicting(predict)
    options.add_reading(predict)

    evaluate = command("evaluate", "evaluation", "MODEL DATA ", "judge a saved model on new rows")
    evaluate.add_argument("model", metavar="MODEL", help="a file written by --save")
    options.add_data(evaluate)
    options.add_evaluating(evaluate)
    options.add_reading(evaluate)

    usage, text = (
        "MODEL (--sql DIALECT | --table FILE) ",
        "write a saved model as a query or a table",
    )
    export = command("export", "export", usage, text)
    export.add_argument("model", metavar="MODEL", help="a file written by --save")
    options.add_exporting(export)

    show = command("show", "results", "MODEL ", "describe a saved model")
    show.add_argument("model", metavar="MODEL", help="a file written by --save")
    show.set_defaults(save=None)
    options.add_results(show, save=False)
    return parser
