"""A formula meets the data that it was given with: its names, and its target."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkage.arrays import Array, is_sparse
from shrinkage.errors import ColumnError, DataError, SettingError, suggestion
from shrinkage.files import Scan
from shrinkage.files.names import named_columns
from shrinkage.losses.cox import Cox
from shrinkage.losses.multinomial import Multinomial
from shrinkage.messages import Argument, Column, Either
from shrinkage.runtime.devices import is_on_device
from shrinkage.table.cells import columns
from shrinkage.table.cells.frames import Frame, is_dask, is_frame
from shrinkage.table.cells.matrices import as_matrix
from shrinkage.table.intake.inputs import Inputs, names_columns
from shrinkage.table.intake.partitions import require_known_width
from shrinkage.table.roles.labels import level_of
from shrinkage.table.roles.values import read_role
from shrinkage.terms.formula import Formula, parse
from shrinkage.terms.syntax import mistake

_FORMULA = Argument("formula")


def with_formula(inputs: Inputs, text: str | None) -> Inputs:
    """With the formula's names spelled as the table's, and y taken from its left side."""
    if text is None:
        return inputs
    formula, (names, find) = parse(text), finder(inputs.X)
    y, targets = _target(formula, inputs, find)
    formula = formula.renamed(find)
    used = formula.columns(())
    for node in formula.names():
        if node.word in targets and node.word in used:
            fault = Column(node.word), " is the target, so it cannot be an input too."
            raise SettingError(mistake(text, node.position, *fault))
    if used == set(names):
        formula = replace(formula, order=tuple(names))
    return replace(inputs, y=y, formula=formula)


def finder(X: Any) -> tuple[Sequence[str], Callable[[str], str]]:
    """X's columns, and what spells a name as X does."""
    if isinstance(X, Scan):
        return X.columns, X.find
    if is_frame(X):
        frame = Frame(X._meta_nonempty if is_dask(X) else X)
        return frame.columns, frame.find
    if isinstance(X, str) or hasattr(X, "__fspath__"):
        raise DataError(f"X is a path. To fit a file, pass shrinkage.scan({str(X)!r}).")
    if is_sparse(X) or is_on_device(X):
        raise DataError(
            _FORMULA, " needs a table or a NumPy array, not a matrix that is sparse or on a device."
        )
    if is_dask(X):
        require_known_width(X)
    names = [f"x{place}" for place in range((X if is_dask(X) else as_matrix(X)).shape[-1])]

    def find(name: str) -> str:
        if name not in names:
            advice = f". An array's are x0, x1 and so on. {suggestion(name, names)}"
            raise ColumnError("There is no column ", Column(name), advice)
        return name

    return names, find


def _target(formula: Formula, inputs: Inputs, find: Callable[[str], str]) -> tuple[Any, list[str]]:
    """y, and the columns of the table that hold it."""
    X, y = inputs.X, inputs.y
    if not formula.targets:
        if y is None:
            raise SettingError(
                *(_FORMULA, " has no left side, and no target was given. Write 'price ~ …', or "),
                Either("pass y.", "add --target."),
            )
        return y, [find(y)] if isinstance(y, str) else []
    if y is not None and not names_columns(y) and not _has(formula.targets[0].word, find):
        _require_same_name(formula, y)  # as in a pipeline, which passes y beside the table
        return y, []
    names = list(dict.fromkeys(formula.found(node, find) for node in formula.targets))
    if y is not None and not _is_the_same(X, y, names, find):
        raise SettingError(
            *(_FORMULA, " takes the target from ", named_columns(names), ", so leave out "),
            Either("y.", "--target."),
        )
    return names if len(names) > 1 else names[0], names


def _has(name: str, find: Callable[[str], str]) -> bool:
    try:
        find(name)
    except ColumnError:
        return False
    return True


def _require_same_name(formula: Formula, y: Any) -> None:
    name, node = getattr(y, "name", None), formula.targets[0]
    if isinstance(name, str) and name not in ("", node.word, "y") and node.word != "y":
        fault = "there is no column ", Column(node.word), f", and y is named {name!r}."
        raise ColumnError(mistake(formula.text, node.position, *fault))


def _is_the_same(X: Any, y: Any, names: list[str], find: Callable[[str], str]) -> bool:
    """scikit-learn's tools pass y to score by, beside a table that holds it."""
    if names_columns(y):
        return names == list(map(find, [y] if isinstance(y, str) else y))
    if not is_frame(X) or is_dask(X) or is_dask(y):
        return False
    table = Frame(X).arrow(names)
    if len(names) == 1 and columns.kind_of(table.column(0)) != "number":
        return np.array_equal(_spelled(table.column(0)), _spelled(y))
    own, given = (read_role("y", each, Cox()) for each in (table, y))  # the last may be an event
    return np.array_equal(own, given, equal_nan=True)


def _spelled(y: Any) -> Array:
    labels, places = read_role("y", y, Multinomial()).distinct()
    spelled: Array = np.array([*map(level_of, labels), ""])[places]
    return spelled
