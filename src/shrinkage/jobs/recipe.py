"""A method with its settings: what an estimator and a command line both come down to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkage.catalogue import METHODS
from shrinkage.design.folds import Folds, each_row, make_folds, no_folds
from shrinkage.design.routes.choose import spectrum_affordable
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError, listing
from shrinkage.messages import Argument, Either, Message
from shrinkage.methods.base import Method
from shrinkage.settings import Settings
from shrinkage.table.source import Source
from shrinkage.tuning.search import leaves_one_out

_SCALARS = (str, int, float)
FOLDS_OF_A_LEARNER = 5  # which tunes nothing on them
HOLDING_OUT = ("cv", "loo", "alo")


@dataclass(frozen=True, eq=False)
class Recipe:
    method: Method
    settings: Settings
    estimator: str | None = None  # the name of its class, where that is not the method's

    def __post_init__(self) -> None:
        self._require_family()
        self.method.require_suited(self.settings)
        criterion, supported = self.settings.criterion, self.method.tunable_by()
        loss, metric = self.settings.loss, self.settings.own_metric
        unknown: tuple[str, ...] = (
            ()
            if loss.quadratic
            else ("gcv", "cp")
            if loss.known_dispersion
            else ("gcv", "cp", "aic", "bic")
        )
        unknown += ("alo",) * bool(loss.unstreamable)  # no one step tells of a row left out
        supported = tuple(name for name in supported if name not in unknown)
        if criterion not in ("auto", *supported):
            raise SettingError(
                f"{type(self.method).__name__} cannot be tuned by ",
                Argument("criterion", criterion),
                "" if loss.quadratic else f" for the {loss.family} family",
                f". Choose from {listing(supported)}.",
            )
        if metric and criterion not in ("auto", *HOLDING_OUT):
            raise SettingError(
                *(Argument("metric", metric), " is measured on held-out rows, and "),
                *(Argument("criterion", criterion), " holds none out."),
            )
        if self.settings.rule == "1se" and criterion not in ("auto", *HOLDING_OUT):
            raise SettingError(
                *(Argument("rule", "1se"), " needs standard errors, which "),
                *(Argument("criterion", criterion), " does not give. Use "),
                *(Argument("criterion", "cv"), " or ", Argument("rule", "min"), "."),
            )

    def _require_family(self) -> None:
        method, loss = self.method, self.settings.loss
        family = Argument("family", loss.name)
        if not loss.smooth:
            self._require_linear_programme(family)
        if not loss.quadratic and not method.any_family:
            other = METHODS[method.instead]
            raise SettingError(
                *(
                    Either(type(method).__name__, f"The method {method.name}"),
                    " is for squared error. ",
                ),
                *("With ", family, ", use ", Either(other.kind.__name__, method.instead), "."),
            )
        for argument in () if loss.quadratic else method.squared_only():
            raise SettingError(
                argument,
                " is for squared error. With ",
                family,
                ", give ",
                Argument("lam"),
                " as numbers, or leave it to be tuned.",
            )

    def _require_linear_programme(self, family: Argument) -> None:
        method = self.method
        refused = [Argument(name) for name in ("adaptive", "limits") if vars(method).get(name)]
        if refused or not method.exact_quantiles:
            what = Message(Either(type(method).__name__, f"The method {method.name}"))
            raise SettingError(
                *(refused[0] if refused else what, " is not offered with ", family, ". Use "),
                Either("a plain Lasso, GLM, PCR or PLS", "a plain lasso, glm, pcr or pls"),
                *(", or for the middle of y ", Argument("family", "huber"), "."),
            )

    @property
    def _leaves_one_out(self) -> bool:
        return leaves_one_out(self.method, self.settings)

    def for_target(self, source: Source) -> "Recipe":
        """With the family that a text target has chosen."""
        settings = self.settings.under(source.target.loss)
        return self if settings is self.settings else replace(self, settings=settings)

    def criterion(self, source: Source) -> str | None:
        """What the risk is to be estimated by; None for a fit that is simply made."""
        asked, axes = self.settings.criterion, self.method.checked_axes
        if self.method.learns_terms:
            return "cv"
        fixed = (axis.values is not None and not np.isnan(axis.values[0]) for axis in axes)
        if not any(axis.tuned for axis in axes) and (asked == "auto" or any(fixed)):
            return None
        structured = source.groups is not None or source.times is not None
        if asked == "auto":
            plain = self.settings.cv is None and not structured and spectrum_affordable(source)
            return "loo" if self._leaves_one_out and plain else "cv"
        if structured and asked != "cv":
            raise SettingError(
                Argument("criterion", asked),
                " treats the rows as independent, so it would ignore groups or time. Use ",
                Argument("criterion", "cv"),
                ".",
            )
        return "loo" if asked == "alo" and self._leaves_one_out else asked

    def workspace(self, source: Source, seed: int) -> Workspace:
        own = self.for_target(source)
        return Workspace(source, own._folds(own.criterion(source), source, seed), seed)

    def _folds(self, criterion: str | None, source: Source, seed: int) -> Folds:
        if criterion == "cv":
            cv = self.settings.cv
            few = cv is None and self.method.learns_terms and source.groups is None
            few = few and source.row_count() >= FOLDS_OF_A_LEARNER
            return make_folds(FOLDS_OF_A_LEARNER if few else cv, source, seed)
        return each_row(source) if criterion == "loo" and not self._leaves_one_out else no_folds()

    def arguments(self) -> dict[str, Any]:
        """As plain values. One that cannot be written down, such as a splitter, is left out."""
        given = (
            {"estimator": self.estimator or type(self.method).__name__}
            | vars(self.method)
            | vars(self.settings)
        )
        given.pop("checked_axes", None)
        return {name: plain for name, value in given.items() if (plain := _plain(value)) is not ...}


def _plain(value: Any) -> Any:
    if value is None or type(value) in _SCALARS:
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, _SCALARS):
        return value
    if hasattr(value, "items") and all(isinstance(key, str) for key, _ in value.items()):
        entries = {key: _plain(entry) for key, entry in value.items()}
        return ... if ... in entries.values() else entries
    if isinstance(value, list | tuple | range | np.ndarray) and len(value) <= 10_000:
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf":
            return value.tolist()
        items = [_plain(item) for item in value]
        return ... if any(item is ... or _is_nested(item) for item in items) else items
    return ...


def _is_nested(item: Any) -> bool:
    """A pair of columns is written down, and the rows of a split are not."""
    return isinstance(item, list) and (len(item) != 2 or isinstance(item[0], list))
