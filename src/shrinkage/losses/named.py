"""From the argument `family` to a loss."""

import re
from dataclasses import fields
from functools import lru_cache
from typing import cast

from shrinkage.catalogue import FAMILIES
from shrinkage.errors import SettingError, suggestion
from shrinkage.losses.base import Loss
from shrinkage.messages import Argument

_CALL = re.compile(r"\s*(\w+)\s*(?:\(\s*([^()]*?)\s*\))?\s*")


def loss_named(family: object) -> Loss:
    """Of a name like "poisson" or "tweedie(1.5)". None is squared error."""
    if family is not None and not isinstance(family, str):
        raise SettingError(Argument("family"), f" must be a name like 'binomial', not {family!r}.")
    return _parsed("gaussian" if family is None else family)


@lru_cache
def _parsed(family: str) -> Loss:
    found = _CALL.fullmatch(family.lower())
    name, given = found.groups() if found else (family, None)
    if name not in FAMILIES:
        advice = suggestion(name, list(FAMILIES))
        raise SettingError("There is no ", Argument("family"), f" {family!r}. {advice}")
    kind = FAMILIES[name].kind
    if kind.words:
        if given and given not in kind.words:
            takes = " or ".join(kind.words)
            raise SettingError(Argument("family"), f" {name} takes {takes}, not {given!r}.")
        return cast(Loss, kind(None if given in ("", kind.words[0]) else given))
    try:
        numbers: list[object] | None = [float(given)] if given and not kind.listed else []
        if given and kind.listed:
            numbers = [tuple(map(float, given.split(",")))]
    except ValueError:
        numbers = None
    if numbers is None or len(numbers) > len(fields(kind)):
        takes = f"one number, its {fields(kind)[0].name}" if fields(kind) else "no argument"
        takes = takes.replace("one number", "numbers") if kind.listed else takes
        raise SettingError(Argument("family"), f" {name} takes {takes}, not {given!r}.")
    loss: Loss = kind(*numbers)
    return loss
