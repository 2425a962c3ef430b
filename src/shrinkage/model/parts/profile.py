"""What a model keeps of its inputs: to show what each does, and to spot values out of range."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.model.parts.binning import Binning
from shrinkage.model.parts.lazy import Lazy


@dataclass(frozen=True, eq=False)
class Ranges:
    """Of some of the user's numeric columns."""

    columns: Index
    ends: Matrix  # (2, columns): the least and the greatest value that was seen
    limits: Matrix  # beyond which a value is far outside them

    @classmethod
    def of(cls, columns: Index, values: Matrix, rows: int) -> Self:
        """From a sample of the `rows`. A value is far out once past the range by its whole width.

        The rows that were not sampled reach further, and so the limits do. A column that is nearly
        constant in a mere sample has none, since its rare values may be of any size.
        """
        ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
        reach = (ends[1] - ends[0]) * (rows / len(values)) ** (1 / 3)
        known = reach > 0
        if rows > len(values):
            known &= np.array([(values != end).sum(axis=0) for end in ends]).min(axis=0) >= 100
        return cls(columns[known], ends[:, known], (ends + reach * [[-1], [1]])[:, known])


@dataclass(frozen=True, eq=False)
class Shares:
    """Each entry adds a centred term, times its `coef`, to the part of one input column."""

    terms: Index
    columns: Index  # places in the schema's `used_inputs`
    coef: Matrix  # (entries, outputs)

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))


@dataclass(frozen=True, eq=False)
class Profile:
    # A column's values at even ranks.
    rugs: dict[str, Vector] | Lazy[dict[str, Vector]] = field(default_factory=dict)
    # Only from format 2. For a formula's interactions and curves: the sd of its part in each η.
    spreads: dict[str, Vector] = field(default_factory=dict)
    ranges: Ranges | Lazy[Ranges] | None = None
    # Under a formula: the sd of each input column's part in each output's η.
    column_spreads: dict[str, Vector] = field(default_factory=dict)
    transfers: Shares | None = None  # from an interaction's columns to those of its own factors
    # Of each input and of the predictions, for drift. Formats 1 and 2 have none.
    binnings: dict[str, Binning] | Lazy[dict[str, Binning]] = field(default_factory=dict)
    predictions: Binning | Lazy[Binning] | None = None
