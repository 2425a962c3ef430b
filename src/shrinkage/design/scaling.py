"""What each term is divided by, and which terms a method gets to see."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Index, Mask, Vector, ratio
from shrinkage.design.summaries.margins import Margins
from shrinkage.errors import ColumnError, DataError, SettingError, suggestion
from shrinkage.messages import Argument, Column, Message
from shrinkage.model.parts.units import Units
from shrinkage.settings import Settings
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.table.cells.schema import Schema


@dataclass(frozen=True, eq=False)
class Scaling:
    """Settled once, from all the rows. Each training set then supplies its own means and sds."""

    intercept: bool
    standardised: Mask  # the terms whose s is their standard deviation
    fixed: Vector  # s for the others
    factors: Vector  # of the penalty; 1 where a term is kept or left out
    kept: Mask
    used: Mask
    owners: Index  # terms with one owner enter a subset together
    blocks: Index | None = None  # of each term, where a method was given others than `owners`
    bounds: tuple[Vector, Vector, Mask] | None = None  # of each β; and whose term was to be kept

    @classmethod
    def plain(cls, width: int, intercept: bool) -> Self:
        nothing, ones = np.zeros(width, bool), np.ones(width)
        return cls(intercept, nothing, ones, ones, nothing, ~nothing, np.arange(width))

    @classmethod
    def resolve(cls, settings: Settings, schema: Schema, whole: Margins, reference: bool) -> Self:
        _require_squarable(whole, schema)
        standardised, fixed = np.full(whole.width, settings.scale != "none"), np.ones(whole.width)
        if settings.scale == "auto":
            standardised &= ~whole.binary[: whole.width] & ~schema.own_scale
        if settings.prior_scale is not None:
            sizes = _per_term(settings.prior_scale, "prior_scale", schema, np.nan)
            if not np.all(np.isfinite(sizes) & (sizes > 0)):
                raise SettingError(
                    Argument("prior_scale"), " needs a positive, finite size for every column."
                )
            marked = schema.marked_terms  # a gap is expected to do what a standard deviation does
            sds, added = (
                np.sqrt(whole.squares[marked] / whole.weight),
                slice(len(sizes) - len(marked), None),
            )
            sizes[added] *= np.where((sizes[added] == sizes[marked]) & (sds > 0), sds, 1)
            standardised, fixed = np.zeros(whole.width, bool), 1 / sizes
        used = np.ones(whole.width, bool)
        if reference:
            used &= ~schema.references(settings.fit_intercept)
        factors, kept = np.ones(whole.width), np.zeros(whole.width, bool)
        if settings.penalty_factor is not None or settings.keep is not None:
            factors = _per_term(settings.penalty_factor, "penalty_factor", schema, 1.0)
            if not (factors >= 0).all():
                raise SettingError(Argument("penalty_factor"), " cannot be negative or NaN.")
            used &= np.isfinite(factors)
            kept = (_kept(settings.keep, schema) | (factors == 0)) & used
            factors = np.where(used & ~kept, factors, 1.0)
        return cls(settings.fit_intercept, standardised, fixed, factors, kept, used, schema.owners)

    def same_as(self, other: Self) -> bool:
        return all(
            np.array_equal(a, b)
            for a, b in zip(vars(self).values(), vars(other).values(), strict=True)
        )

    def frozen_at(self, margins: Margins) -> Self:
        """With the scales that these rows give, whatever rows it is used on."""
        return replace(self, standardised=np.zeros_like(self.kept), fixed=self._scales(margins))

    def varying(self, margins: Margins) -> Mask:
        """The terms that are neither constant nor left out."""
        return self.used & (~margins.constant if self.intercept else margins.raw_norms > 0)

    def units(self, margins: Margins) -> Units:
        """A penalty factor f is a scale √f: exactly so for θ², and with a weight √f for |θ|."""
        seen = self.varying(margins) & ~self.kept
        multiplier = ratio(seen, self._scales(margins) * np.sqrt(self.factors))
        centre = margins.mean * self.intercept
        return Units(centre[: margins.width], centre[margins.width :], multiplier)

    def _scales(self, margins: Margins) -> Vector:
        sds = np.sqrt(np.maximum(margins.squares[: margins.width], 0) / margins.weight)
        return np.where(self.standardised & ~margins.constant, sds, self.fixed)


def _require_squarable(whole: Margins, schema: Schema) -> None:
    if whole.squares.min() >= 1e-280 and np.abs(whole.mean).max() + whole.squares.max() < 1e139:
        return
    sizes = np.maximum(np.abs(whole.anchor), np.abs(whole.offset))
    extreme = (
        (sizes > 1e140)
        | (whole.squares > 1e290)
        | ((sizes > 0) & (sizes < 1e-140) & (whole.squares < 1e-280))
    )
    for place in extreme.nonzero()[0][:1]:
        name = Message("Column ", Column(schema.terms[place])) if place < whole.width else "y"
        raise DataError(name, " holds values too large or too small to square. Change its units.")


def _per_term(given: Any, argument: str, schema: Schema, default: float) -> Vector:
    if given is None:
        return np.full(len(schema.terms), default)
    if not (isinstance(given, Mapping) or _is_labelled(given)):
        if np.shape(given) != (count := len(schema.columns) - len(schema.indicators),):
            raise SettingError(
                Argument(argument), f" needs one entry for each of the {count:,} columns, or names."
            )
        values = np.asarray(given, float)
        return np.append(values, values[schema.owners[schema.marked_terms]])[schema.owners]
    values = np.full(len(schema.columns), default)
    for place, value in by_column(given, argument, schema).items():
        values[place] = value
    return values[schema.owners]


def by_column(given: Any, argument: str, schema: Schema) -> dict[int, Any]:
    """A mapping by the columns' places. An indicator of gaps that it omits follows its column."""
    found = {place_of(name, argument, schema): value for name, value in given.items()}
    marked = schema.owners[schema.marked_terms].tolist()
    places = enumerate(marked, len(schema.columns) - len(marked))
    return {place: found[own] for place, own in places if own in found} | found


def _is_labelled(given: Any) -> bool:
    """A pandas series indexed by names, whose order may not be the columns'."""
    return hasattr(given, "items") and all(isinstance(name, str) for name, _ in given.items())


def _kept(keep: Any, schema: Schema) -> Mask:
    if keep is not None and np.asarray(keep).dtype != bool and not isinstance(keep, Mapping):
        names = [keep] if isinstance(keep, str | int) else list(keep)
        if len(set(names)) < len(names):
            raise SettingError(
                Argument("keep"), " repeats a column. A mask must hold True and False, not 1 and 0."
            )
        keep = dict.fromkeys(names, 1.0)
    kept: Mask = _per_term(keep, "keep", schema, 0.0) != 0
    return kept


def place_of(name: Any, argument: str, schema: Schema) -> int:
    if (own := schema.spelled(str(name))) in schema.columns:
        return schema.columns.index(own)
    if isinstance(name, int | np.integer) and 0 <= name < len(schema.columns):
        return int(name)
    advice = suggestion(str(name), schema.columns)
    unit = "a term" if isinstance(schema, FormulaSchema) else "an input column"
    raise ColumnError(
        Argument(argument),
        " names ",
        Column(str(name)),
        f", which is not {unit}. {advice}",
    )
