"""What a model keeps of its inputs, in order to show what each does."""

from dataclasses import dataclass, field

from shrinkage.arrays import Vector


@dataclass(frozen=True, eq=False)
class Profile:
    rugs: dict[str, Vector] = field(default_factory=dict)  # a column's values at even ranks
    # For a formula's interactions and curves: the sd of its part in each output's η.
    spreads: dict[str, Vector] = field(default_factory=dict)
