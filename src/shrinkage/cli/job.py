"""From the flags that `fit` and `compare` share to the library's inputs and settings."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array
from shrinkage.cli.evaluation import TestFile
from shrinkage.cli.messages import Notices
from shrinkage.cli.outputs import check_outputs
from shrinkage.cli.reading import opened
from shrinkage.errors import ColumnError, DataError, SettingError
from shrinkage.files import Scan
from shrinkage.files.cells import SPAN_REMEDY
from shrinkage.files.names import folded
from shrinkage.jobs.comparison import takes_classes
from shrinkage.messages import (
    Argument,
    Column,
    File,
    Message,
    Row,
)
from shrinkage.methods.base import Method
from shrinkage.settings import Settings
from shrinkage.table.intake.family import for_family
from shrinkage.table.intake.formulas import with_formula
from shrinkage.table.intake.inputs import Inputs
from shrinkage.table.roles.offsets import OFFSETS


@dataclass(frozen=True, eq=False)
class Job:
    inputs: Inputs
    settings: Settings
    holdout: float | None = None
    test: TestFile | None = None
    cluster: str | None = None
    unit: Callable[[str], str] = str  # spells a column's name as the data does

    @classmethod
    def of(cls, args: Namespace, notices: Notices, method: Method | None = None) -> Self:
        """A target of 0s and 1s stays numbers for a `method` that cannot take classes."""
        table = opened(args.data, args, drop=args.drop, categorical=args.categorical)
        notices.say(*table.notices)
        _refuse_dropped_roles(args, table)
        targets = list(dict.fromkeys(map(table.find, args.target)))
        y = targets if len(targets) > 1 else next(iter(targets), None)
        inputs = with_formula(Inputs(table, y), args.formula)
        targets = [inputs.y] if isinstance(inputs.y, str) else inputs.y
        for role, name in ("sample_weight", args.weights), *_offsets(args).items():
            _require_numbers(table, [table.find(name)] if name else [], role)
        test = None if args.test is None else _test_file(args, targets, notices)
        check_outputs(args, table.paths + (test.scan.paths if test else ()))
        if args.cluster and not table.paths:
            notices.say("Workers cannot read a pipe, so --cluster is not used.")

        def unit(name: str) -> str:
            """A column as the file spells it, or else a term of the formula."""
            is_column = folded(name) in map(folded, table.columns + table.index)
            is_term = args.formula is not None or name.endswith(("]", ")"))
            return table.find(name) if is_column or not is_term else name

        given = {field.name: getattr(args, field.name) for field in fields(Settings)}
        for name in ("prior_scale", "penalty_factor"):
            given[name] = given[name] and {unit(key): value for key, value in given[name]}
        given["keep"] = args.keep and list(dict.fromkeys(map(unit, args.keep)))
        if isinstance(args.cv, str):
            column = table.find(args.cv)
            given["cv"] = _fold_labels(table, column)
            needed = (args.groups and table.find(args.groups), *targets, *(given["keep"] or ()))
            if column not in (*needed, *inputs.asked_for):
                table = replace(table, columns=tuple(c for c in table.columns if c != column))

        roles = (
            args.weights,
            args.groups,
            args.time,
            args.offset,
            args.exposure,
            _strata(args, table),
        )
        settings = Settings(**given)
        binary = method is None or takes_classes(method, settings)
        inputs = Inputs(table, inputs.y, *roles, drop_untargeted=True, formula=inputs.formula)
        inputs = for_family(inputs, args.family, "binary" if binary else "text")
        if args.order:
            inputs = replace(inputs, class_order=_order(args.order, inputs))
        if not inputs.loss.classes:
            _require_numbers(table, targets if inputs.loss.additive else targets[:-1], "target")
        if method and method.learns_terms:
            inputs = inputs.to_learn_from()
        cluster = args.cluster if table.paths else None
        return cls(inputs.keeping(given["keep"]), settings, args.holdout, test, cluster, unit)


def _order(labels: list[str], inputs: Inputs) -> tuple[str, ...]:
    if inputs.loss.classes != "ordered":
        raise SettingError("--order is for --family ordinal.")
    if len(set(labels)) < len(labels):
        raise SettingError("--order names a class twice.")
    return tuple(labels)


def _strata(args: Namespace, table: Scan) -> tuple[str, ...] | None:
    return tuple(dict.fromkeys(map(table.find, args.strata))) or None


def _offsets(args: Namespace) -> dict[str, str]:
    return {role: name for role in OFFSETS if (name := getattr(args, role))}


def _refuse_dropped_roles(args: Namespace, table: Scan) -> None:
    """Otherwise the message would deny a column that the file plainly has."""
    gone = set(map(folded, args.drop)) - set(map(folded, table.columns))
    for name in (
        *args.target,
        *(args.keep or ()),
        args.weights,
        args.groups,
        args.time,
        args.cv,
        args.offset,
        args.exposure,
        *args.strata,
    ):
        if isinstance(name, str) and folded(name) in gone:
            raise ColumnError(
                "Another flag needs ", Column(name), ", so take it out of ", Argument("drop"), "."
            )


def _require_numbers(table: Scan, columns: list[str], argument: str) -> None:
    """Otherwise the message would blame the column's first cell."""
    for column, kind in table.guess(columns).items():
        if kind in ("text", "id", "date", "span"):
            raise ColumnError(
                Argument(argument),
                " needs numbers, but ",
                Column(column),
                " in ",
                File(table.label),
                " holds ",
                {"date": "dates", "span": "spans of time"}.get(kind, "text"),
                f". {SPAN_REMEDY}"
                if kind == "span"
                else ". Name another column, or recode this one.",
            )


def _test_file(args: Namespace, targets: list[str], notices: Notices) -> TestFile:
    table = opened([args.test], args)
    notices.say(*(Message("In the test file: ", notice) for notice in table.notices))
    try:
        weights = args.weights and table.find(args.weights)
    except ColumnError:
        weights = None
        notices.say(
            Message(
                File(table.label),
                " has no column ",
                Column(args.weights),
                ", so its rows count equally.",
            )
        )
    named = {"y": targets, "sample_weight": [weights] * bool(weights), "strata": args.strata}
    named |= {role: [name] for role, name in _offsets(args).items()}
    return TestFile(table, {role: tuple(map(table.find, x)) for role, x in named.items() if x})


def _fold_labels(table: Scan, column: str) -> Array:
    batches = (batch for part in table.parts for batch in part.batches({column: "text"}))
    labels = [label for batch in batches for label in batch[column].to_pylist()]
    if None in labels:
        row = Row(labels.index(None))
        raise DataError(
            "Column ", Column(column), " names no fold for ", row, ". Give every row one."
        )
    return np.array(labels)
