"""What a solver gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shrinkage.arrays import Array, Matrix
from shrinkage.errors import ShrinkageWarning
from shrinkage.model.coefficients import Coefficients


@dataclass(frozen=True, eq=False)
class Fits:
    """One fit for each point of a grid. Most training sets need only the coefficients."""

    coefficients: Coefficients
    df: Callable[[], Array]  # (points, 1 or responses), without the kept columns
    rss: Callable[[], Matrix] | None = None  # where there is a quicker way than from the rows
    lams: Matrix | None = None  # (points, 1 or responses)
    cautions: tuple[ShrinkageWarning, ...] = ()
    extra: Any = None  # for the method's own `describe`
