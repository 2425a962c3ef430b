"""A problem given by the cross-products of a table with many levels, which stay sparse."""

from collections.abc import Callable

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, ratio
from shrinkage.design.problems import costs
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.gram import GramProblem
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.levels import LevelMoments
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.runtime.devices import HOST


class LevelProblem(GramProblem):
    def __init__(
        self, moments: LevelMoments, scaling: Scaling, share: float, precise: Callable[[], Problem]
    ) -> None:
        super().__init__(moments, scaling, share, precise, HOST)
        self._null = self._null_directions()
        self.device_cross = self._cleared(self.device_cross)

    def times(self, B: Matrix) -> Matrix:
        product: Matrix = self._gram @ (self._multiplier * B)
        product *= self._multiplier
        return self._cleared(product)

    def block(self, rows: Index, columns: Index) -> Matrix:
        if min(len(rows), len(columns)) == len(self.live):
            self._require_room_to_decompose()
        block: Matrix = self._gram.block(rows, columns)
        block *= self._multiplier[rows]
        block *= self._multiplier[columns].T
        return block

    def restricted(self, terms: Index, rough: bool = False) -> Callable[[Matrix], Matrix]:
        """A whole product costs less than cutting the counts down would."""
        multiplier = self._multiplier[terms]

        def times(B: Matrix) -> Matrix:
            padded = np.zeros((len(self._gram), B.shape[1]))
            padded[terms] = multiplier * B
            product: Matrix = multiplier * (self._gram @ padded).take(terms, axis=0)
            return product

        return times

    @property
    def is_sparse(self) -> bool:
        return True

    @property
    def decomposable(self) -> bool:
        return not self.large

    @property
    def product_cost(self) -> float:
        return float(costs.SCATTERED * self._gram.size + 10 * costs.STREAMED * len(self._gram))

    def _eigenpairs_by_levels(self, count: int, budget: float) -> tuple[Vector, Matrix] | None:
        if count == len(self.live):
            self._require_room_to_decompose()
        return super()._eigenpairs_by_levels(count, budget)

    def _require_room_to_decompose(self) -> None:
        memory.require(
            self.spectrum_room,
            f"The spectrum of a matrix of rank {self.most_rank:,}",
            Message(
                "Use ridge, the lasso or PLS with ",
                Argument("criterion", "cv"),
                ", which need only products, or merge rare levels.",
            ),
        )

    def _cleared(self, product: Matrix) -> Matrix:
        """Of its rounding along the null directions, which a small penalty would magnify."""
        product -= self._null @ (self._null.T @ product)
        return product

    def _null_directions(self) -> Matrix:
        """Orthonormal. The indicators of each text column add up to the same constant."""
        owners, margins = self.scaling.owners, self.margins
        indicators = self.scaling.used & margins.binary[: margins.width]
        whole = (np.bincount(owners) > 1) & (np.bincount(owners, ~indicators) == 0)
        whole &= np.abs(np.bincount(owners, margins.mean[: margins.width]) - 1) < 1e-11
        sums = (owners[:, None] == np.flatnonzero(whole)) * ratio(1.0, self._multiplier)
        sums = sums[:, sums.any(axis=0)]
        null = sums if self.scaling.intercept else sums[:, 1:] - sums[:, :1]
        return np.asfortranarray(np.linalg.qr(null)[0] * (self._multiplier > 0))
