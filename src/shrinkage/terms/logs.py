"""A target on the log scale, and back."""

import numpy as np

from shrinkage.arrays import Array, Mask, Matrix
from shrinkage.errors import DataError
from shrinkage.messages import Row
from shrinkage.terms.expressions import NEEDS, OF_NUMBERS
from shrinkage.terms.formula import Transform


def logged(Y: Matrix, transform: Transform, judged: Mask, origin: int) -> Matrix:
    outside = (Y <= (0 if transform == "log" else -1)) & judged[:, None]
    for row, response in np.argwhere(outside)[:1] if outside.any() else ():
        value = Y[row, response]
        raise DataError(
            *(f"The target is {value:g} in ", Row(int(origin + row))),
            f", and {transform} needs {NEEDS[transform]}.",
            " log1p takes 0 too." * bool(value == 0),
        )
    with np.errstate(all="ignore"):
        return OF_NUMBERS[transform](Y)


def unlogged(values: Array, transform: Transform) -> Array:
    with np.errstate(over="ignore"):
        found: Array = np.exp(values) if transform == "log" else np.expm1(values)
    return found
