"""SciPy's conjugate gradients, on plain functions, where Ctrl-C can stop them."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from shrinkage.arrays import Array
from shrinkage.runtime.threads import checkpoint

Product = Callable[[Array], Array]
MOST_STEPS = 2000


def solved(
    times: Product, eased: Product, right: Array, accuracy: float, most: int = MOST_STEPS
) -> tuple[Array, int]:
    """To that share of the right side, which has any shape. Also the steps that it took.

    `eased` is the preconditioner.
    """
    steps = 0

    def count(_: Array) -> None:
        nonlocal steps
        steps += 1
        checkpoint()

    def operator(of: Product) -> LinearOperator:
        size, shape = right.size, right.shape
        return LinearOperator((size, size), lambda x: of(x.reshape(shape)).ravel(), dtype=float)

    how = {"M": operator(eased), "rtol": accuracy, "maxiter": most, "callback": count}
    return np.reshape(cg(operator(times), right.ravel(), **how)[0], right.shape), steps
