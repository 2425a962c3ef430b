"""The weak end of a spectrum of cross-products, measured again on the rows.

Cross-products give every eigenvalue to ε times the largest, so only the weak directions lose their
digits. Those are usually few, and mending them costs far less than an SVD of the whole matrix.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Matrix, Vector, ratio
from shrinkage.design.summaries.moments import MOST_CONDITION

Product = Callable[[Matrix], Matrix]

CLEAR_OF_NOISE = 1e3  # between the noise and this multiple of it, only pivoting can judge the rank


@dataclass(frozen=True, eq=False)
class Sharpened:
    """Eigenvectors of AᵀA. For the weak ones, A·weak = images·diag(singular)."""

    strong: Matrix
    weak: Matrix
    singular: Vector
    images: Matrix

    def above(self, noise: Vector) -> "Sharpened | None":
        """Without the weak directions that are only their noise. None if any is in doubt."""
        real = self.singular > CLEAR_OF_NOISE * noise
        if np.any(~real & (self.singular > noise)):
            return None
        return Sharpened(self.strong, self.weak[:, real], self.singular[real], self.images[:, real])


def count_strong(values: Vector) -> int:
    return int(np.count_nonzero(values * MOST_CONDITION >= values[0]))


def sharpened(values: Vector, vectors: Matrix, times: Product, back: Product) -> Sharpened:
    """From rough eigenpairs of AᵀA, largest first, and products with A and Aᵀ."""
    count = count_strong(values)
    strong, weak, own = vectors[:, :count], vectors[:, count:], values[:count, None]
    images = times(weak)
    # Each pair is turned by an angle under 1e-9, so the first order is exact. Near neighbours are
    # left alone: both have their ten digits already.
    gaps = own - values[count:]
    angles = ratio(strong.T @ back(images), np.where(gaps > own / 2, gaps, 0))
    stray = strong @ angles
    images, singular, turn = np.linalg.svd(images - times(stray), full_matrices=False)
    turned = weak @ angles.T
    turned += strong
    return Sharpened(turned, (weak - stray) @ turn.T, singular, images)
