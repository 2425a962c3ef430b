"""Labels that JSON has no type for, as plain parts and back."""

import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib.util import find_spec
from typing import Any

import numpy as np

from shrinkage.table.roles.classes import label_text


def label_parts(label: Any) -> tuple[Any, ...]:
    """The name of its type, and what makes one. A type that is not known here becomes text."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(label, pandas.Interval):
        return (
            "interval",
            str(label),
            label_parts(label.left),
            label_parts(label.right),
            label.closed,
        )
    if pandas and isinstance(label, pandas.Period):
        return "period", str(label), label.freqstr
    if isinstance(label, bytes):
        return "bytes", label.hex()
    if isinstance(label, timedelta):
        return "timedelta", label.days, label.seconds, label.microseconds
    for kind in (datetime, date, time, Decimal, np.datetime64):
        if isinstance(label, kind):
            return kind.__name__, str(label)
    plain = label.item() if hasattr(label, "dtype") else label
    return "plain", plain if type(plain) in (bool, int, float) else label_text(plain)


def label_from(parts: tuple[Any, ...]) -> Any:
    kind, *values = parts
    if kind not in ("interval", "period"):
        return _MAKERS[kind](*values)
    if not find_spec("pandas"):
        return values[0]
    import pandas  # type: ignore[import-untyped]

    if kind == "period":
        return pandas.Period(*values)
    ends = map(label_from, values[1:3])
    return pandas.Interval(*pandas.Index(list(ends), object).infer_objects().tolist(), values[3])


_MAKERS: dict[str, Callable[..., Any]] = {
    "plain": lambda value: value,
    "bytes": bytes.fromhex,
    "timedelta": timedelta,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "Decimal": Decimal,
    "datetime64": np.datetime64,
}
