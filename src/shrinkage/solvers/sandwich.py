"""Standard errors from each row's, or each group's, own pull on the coefficients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Matrix, ratio
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.runtime import memory
from shrinkage.table.batch import Batch
from shrinkage.table.source import Source
from shrinkage.table.target import Target


def sandwich(
    source: Source, clustered: bool, coordinates: Coordinates, B: Array, influence: Array, dof: int
) -> tuple[Matrix, int]:
    """(readings, outputs): HC1's variances, or the clusters'. Also the degrees of freedom of t.

    `influence` turns a row's score into its pull on each reading. It is (coordinates, readings),
    or (coordinates, outputs, readings, outputs) where the loss couples them. `dof` is n − k.
    """
    if clustered:
        _require_groups(source, influence[0].size * B.shape[1])
    job = _Pulls(source.target, coordinates, B, influence, clustered)
    total = source.total(job, "robust standard errors")
    if not clustered:
        return total.squares * ratio(total.rows, dof, otherwise=np.nan), dof
    groups = len(total.by_group)
    squares = np.square(list(total.by_group.values())).sum(axis=0)
    return squares * ratio(groups * (total.rows - 1), (groups - 1) * dof, np.nan), groups - 1


def _require_groups(source: Source, numbers: int) -> None:
    if source.groups is None or len(source.groups) < 2:
        raise SettingError(
            Argument("errors", "cluster"), " needs ", Argument("groups"), ", and two at least."
        )
    what = f"The errors of {len(source.groups):,} groups"
    memory.require(3 * len(source.groups) * numbers, what, "Use fewer groups or columns.")


@dataclass(frozen=True, eq=False)
class _Total:
    rows: int
    squares: Matrix
    by_group: dict[str, Matrix]

    def __add__(self, other: Self) -> Self:
        mine, theirs = self.by_group, other.by_group
        both = {group: mine[group] + theirs[group] for group in mine.keys() & theirs.keys()}
        return type(self)(
            self.rows + other.rows, self.squares + other.squares, mine | theirs | both
        )


@dataclass(frozen=True, eq=False)
class _Pulls:
    target: Target
    coordinates: Coordinates
    B: Array
    influence: Array
    clustered: bool

    def __call__(self, batch: Batch) -> _Total:
        names, codes = np.empty(0, str), np.empty(0, int)
        if self.clustered:
            assert batch.groups is not None
            names, codes = np.unique(batch.groups[batch.rows], return_inverse=True)
        squares = np.zeros((self.influence.shape[self.influence.ndim // 2], self.B.shape[1]))
        sums, start = np.zeros((len(names), *squares.shape)), 0
        for block in batch.blocks(2 * squares.size) if self.target.loss.additive else [batch]:
            pulls = self._of(block)
            if self.clustered:
                np.add.at(sums, codes[start : start + len(block)], pulls)
            else:
                squares += np.einsum("ijk,ijk->jk", pulls, pulls)
            start += len(block)
        return _Total(len(batch), squares, dict(zip(names.tolist(), sums, strict=True)))

    def _of(self, block: Batch) -> Array:
        """(rows, readings, outputs)."""
        rows = self.coordinates.rows(self.target.loss, block)
        if self.influence.ndim == 2:
            Z, residual = rows.dense(), rows.slopes(self.B)[0][:, None, :, 0]
            pulls: Array = (Z @ self.influence)[:, :, None] * residual
            return pulls
        return np.tensordot(rows.scores(self.B), self.influence, 2)
