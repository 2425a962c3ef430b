"""Roughly what each step of a solver costs, in the operations of a large matrix product.

Only ratios matter. They were measured with OpenBLAS, and are good to a factor of two or so.
"""

STREAMED = 16  # a dense entry that is read for a product with one vector or two
SCATTERED = 60  # a sparse one
CALL = 1e6  # a handful of NumPy calls on small arrays


def eigenpairs(size: int) -> float:
    return 7 * size**3 + 2500 * size**2


def cholesky(size: int) -> float:
    """With the inverse of the factor, and an estimate of the condition."""
    return size**3 + 400 * size**2 + 10 * CALL
