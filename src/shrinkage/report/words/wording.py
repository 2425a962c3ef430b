"""The names of things, and numbers as people read them."""

import math
import re
from collections.abc import Sequence
from unicodedata import category

from shrinkage.catalogue import title_of

CRITERIA = {
    "cv": "cross-validation",
    "loo": "leave-one-out cross-validation",
    "alo": "approximate leave-one-out",
    "gcv": "generalised cross-validation",
    "aic": "AIC",
    "bic": "BIC",
    "cp": "Mallows' Cp",
}
ARGUMENTS = {
    "lam": "the penalty",
    "ridge_lam": "the ridge penalty",
    "gamma": "gamma",
    "bound": "the bound",
    "df": "the degrees of freedom",
    "size": "the number of columns",
    "n_components": "the number of components",
    "p_value": "the tests' level",
}
LIKELIHOODS = ("aic", "bic")  # the criteria whose risk is not a squared error


def method_name(key: str) -> str:
    """A comparison's second lasso, "lasso-2", is "lasso 2"."""
    method, _, twin = key.rpartition("-")
    if not twin.isdecimal():
        method, twin = key, ""
    return f"{title_of(method)} {twin}".strip()


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: float, digits: int = 4) -> str:
    """To so many significant digits, but with no exponent for a number that is short without."""
    if math.isnan(value):
        return "n/a"
    if value == 0 or math.isinf(value):
        return f"{value + 0.0:g}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -3 <= int(exponent) < 7:
        return f"{value:,.{max(digits - 1 - int(exponent), 0)}f}"
    return f"{mantissa}e{int(exponent)}"


def amount(value: float, units: str) -> str:
    """To three digits, and in the user's units if they gave any: $5.00, 5.00% or 5.00 kg."""
    text = number(value, 3)
    if units and category(units[-1]) == "Sc":
        return units + text
    return f"{text}{' ' * (units not in ('', '%'))}{units}"


def setting(value: float) -> str:
    """As one would type it: 3, not 3.000."""
    return re.sub(r"\.0*(?=e|$)|(\.\d*?)0+(?=e|$)", r"\1", number(value).replace(",", ""))


def fixed(value: float, places: int) -> str:
    """For a figure such as R² or t, whose scale is known."""
    return f"{value:z,.{places}f}" if abs(value) < 1e5 else number(value)


def series(items: Sequence[str], most: int = 12) -> str:
    """A list within a sentence: a, b and c."""
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def printable(text: str) -> str:
    """With no character that could steer a terminal or reorder a line."""
    return "".join(
        letter if letter.isprintable() else " " if letter.isspace() else ascii(letter)[1:-1]
        for letter in text
    )


def shortened(text: str, width: int) -> str:
    """Cut in the middle, because names that start alike often differ at the end."""
    if len(text) <= width:
        return text
    tail = (width - 1) // 2
    return f"{text[: width - 1 - tail]}…{text[len(text) - tail :]}"
