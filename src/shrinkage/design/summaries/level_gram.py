"""XᵀWX of a table with many levels, in about the room that its level counts take."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector


@dataclass(frozen=True, eq=False)
class LevelGram:
    """`counts` − centring·centringᵀ between indicators, and `border` where there is a number."""

    counts: Any  # sparse: XᵀWX, which for indicators is the weight of the rows with both
    centring: Vector  # √Σw times an indicator's mean, which centres it; 0 for a number
    numeric: Index  # ascending
    border: Matrix  # (terms, numeric)

    def __len__(self) -> int:
        return len(self.centring)

    @property
    def size(self) -> int:
        return int(self.counts.nnz + self.border.size)

    def diagonal(self) -> Vector:
        diagonal: Vector = self.counts.diagonal() - self.centring**2
        diagonal[self.numeric] = self.border[self.numeric].diagonal()
        return diagonal.clip(0)

    def __matmul__(self, B: Matrix) -> Matrix:
        product: Matrix = self.counts @ B
        product -= self.centring[:, None] * (self.centring @ B)
        product += self.border @ B[self.numeric]
        product[self.numeric] = self.border.T @ B
        return product

    def block(self, rows: Index, columns: Index) -> Matrix:
        block: Matrix = self.counts[rows][:, columns].toarray()
        block -= np.outer(self.centring[rows], self.centring[columns])
        places, own = self._numeric_among(columns)
        block[:, places] = self.border[np.ix_(rows, own)]
        places, own = self._numeric_among(rows)
        block[places] = self.border[np.ix_(columns, own)].T
        return block

    def uncentred(self, centring: Vector) -> Self:
        """`centring` is √Σw times the mean of every term."""
        border = self.border + np.outer(centring, centring[self.numeric])
        return replace(self, centring=np.zeros(len(self)), border=border)

    def _numeric_among(self, terms: Index) -> tuple[Index, Index]:
        """Their places in `terms`, and their columns of the border."""
        places = np.flatnonzero(np.isin(terms, self.numeric))
        return places, np.searchsorted(self.numeric, terms[places])
