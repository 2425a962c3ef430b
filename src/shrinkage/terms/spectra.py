"""The steps that treat each row's spectrum, as plain data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Matrix, Vector, ratio
from shrinkage.errors import SettingError, suggestion
from shrinkage.messages import Argument

_CALL = re.compile(r"\s*(\w+)\s*(?:\(([\d\s,]{0,40})\))?\s*", re.ASCII)
# The defaults of each step's arguments. None must be given.
_DEFAULTS: dict[str, tuple[int | None, ...]] = {
    "snv": (),
    "msc": (),
    "detrend": (2,),
    "savgol": (None, 2, 0),
}
_PREPROCESS = Argument("preprocess")


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    arguments: tuple[int, ...]
    reference: Vector | None = None  # for msc: the mean spectrum of training

    def __str__(self) -> str:
        return self.name + f"({', '.join(map(str, self.arguments))})" * bool(self.arguments)

    @property
    def least_width(self) -> int:
        return self.arguments[0] + 2 * (self.name == "detrend") if self.arguments else 2

    def __call__(self, X: Matrix) -> Matrix:
        if self.name == "savgol":
            from scipy.signal import savgol_filter

            return np.asarray(savgol_filter(X, *self.arguments, axis=1))
        X = X - X.mean(axis=1, keepdims=True)
        if self.name == "snv":
            return np.asarray(X * ratio(1, X.std(axis=1, ddof=1, keepdims=True)))
        if self.name == "detrend":
            powers = np.polynomial.legendre.legvander(
                np.linspace(-1, 1, X.shape[1]), *self.arguments
            )
            basis = np.linalg.qr(powers)[0]
            return np.asarray(X - X @ basis @ basis.T)
        assert self.reference is not None
        shape = self.reference - self.reference.mean()
        products = X @ shape  # over shape·shape, each row's slope on the reference
        X *= (np.sign(products) * ratio(shape @ shape, np.abs(products)))[:, None]
        return np.asarray(X + self.reference.mean())


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A table's numeric inputs, in their order."""

    columns: tuple[str, ...]
    steps: tuple[Step, ...]

    def __post_init__(self) -> None:
        for step in (each for each in self.steps if each.least_width > len(self.columns)):
            raise SettingError(
                *("In ", Argument("preprocess"), f", {step} needs {step.least_width} numeric "),
                f"inputs or more, and there are {len(self.columns)}.",
            )


def steps_of(given: str | Sequence[str] | None) -> tuple[Step, ...]:
    """Of a list like ["snv", "savgol(11, 2, 1)"], or of the same as one text."""
    if given is None:
        return ()
    if not isinstance(given, str | list | tuple) or not all(isinstance(x, str) for x in given):
        raise SettingError(
            _PREPROCESS, f" must be like ['snv', 'savgol(11, 2, 1)'], not {given!r}."
        )
    text = given if isinstance(given, str) else ",".join(given)
    return tuple(map(_step, re.split(r",(?![^()]*\))", text))) if text else ()


def _step(text: str) -> Step:
    found = _CALL.fullmatch(text.lower())
    name = found[1] if found else text.partition("(")[0].strip()
    if name not in _DEFAULTS:
        raise SettingError(
            _PREPROCESS, f" has no step {text.strip()!r}. {suggestion(name, list(_DEFAULTS))}"
        )
    given = list(map(int, re.findall(r"\d+", (found and found[2]) or "")))
    arguments = (*given, *_DEFAULTS[name][len(given) :])
    if not found or len(given) > len(_DEFAULTS[name]) or None in arguments:
        takes = {
            "savgol": "a window, a degree and a derivative, as in savgol(11, 2, 1)",
            "detrend": "a degree",
        }
        raise SettingError("In ", _PREPROCESS, f", {name} takes {takes.get(name, 'no argument')}.")
    step = Step(name, tuple(x for x in arguments if x is not None))
    if name == "savgol":
        window, degree, derivative = step.arguments
        if not (window % 2 and window > degree >= derivative):
            raise SettingError(
                *("In ", _PREPROCESS, f", {step} needs an odd window that is larger than its "),
                "degree, and a derivative that is no larger than the degree.",
            )
    return step
