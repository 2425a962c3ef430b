"""How long to go on with products before factoring."""

import numpy as np

from shrinkage.design.sweeps.curvature import Curvature

MOST_FACTORED = 4000  # coefficients
MOST_PRODUCTS = 2000
CALL = 3e6  # the operations that Python's own share of a product, or of a factorisation, is worth


def products_worth(curvature: Curvature, count: float, lanes: int) -> int:
    """The products that cost as much as finishing each lane exactly, on so many coefficients."""
    if lanes <= 3 and count <= 100:
        return 0
    product, block = curvature.costs(count)
    exact = lanes * (3 * CALL + 2 * block + 3 * count**3)
    return int(np.clip(exact / (CALL + lanes * product), 0, MOST_PRODUCTS))
