"""The terms of a text column with many levels. No row has two, so their part of G is simple."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import EPSILON, Index, Matrix, Vector, floored
from shrinkage.runtime.once import once

LONGEST_RUN = 256
ALIKE = 64 * EPSILON  # of a level's squares: all that their rounding can come to


@dataclass(frozen=True, eq=False)
class LevelBlock:
    """G[levels, levels] = diag(squares) − centring·centringᵀ."""

    places: Index  # among the live terms
    squares: Vector
    centring: Vector
    live: int

    @once
    def others(self) -> Index:
        return np.delete(np.arange(self.live), self.places)

    @once
    def order(self) -> int:
        """Of the matrix that `eigenpairs` decomposes."""
        return len(self.others) + sum(min(len(each), len(self.others) + 1) for each in self._alike)

    def eigenpairs(self, border: Matrix, count: int) -> tuple[Vector, Matrix]:
        """The largest of G, whose rows for the other terms are the `border`.

        Among levels of one size, any direction clear of the border and the centring is an
        eigenvector. So only a few directions of each size need to be decomposed.
        """
        ties = np.vstack([border[:, self.places], self.centring]).T
        turns, coupled = [], []
        for alike in self._alike:
            spare = np.eye(len(alike), max(min(len(alike) - ties.shape[1], count), 0))
            turn = np.linalg.qr(np.hstack([ties[alike], spare]))[0]
            turns.append(np.split(turn, [ties.shape[1]], axis=1))
            coupled.append(turns[-1][0].T @ ties[alike])
        sizes = [self.squares[alike].mean() for alike in self._alike]
        edge, centring = np.vstack(coupled)[:, :-1], np.vstack(coupled)[:, -1]
        corner = np.diag(np.repeat(sizes, list(map(len, coupled)))) - np.outer(centring, centring)
        values, mix = np.linalg.eigh(np.block([[border[:, self.others], edge.T], [edge, corner]]))

        values = np.append(values, np.repeat(sizes, [idle.shape[1] for _, idle in turns]))
        largest = np.argsort(-values, kind="stable")[:count]
        ranks = np.full(len(values), count)
        ranks[largest] = np.arange(count)
        mixed = np.flatnonzero(ranks[: len(mix)] < count)
        vectors, row, place = np.zeros((self.live, count)), len(self.others), len(mix)
        vectors[np.ix_(self.others, ranks[mixed])] = mix[:row, mixed]
        for alike, (turn, idle) in zip(self._alike, turns, strict=True):
            rows, own = self.places[alike], ranks[place : place + idle.shape[1]]
            vectors[np.ix_(rows, ranks[mixed])] = turn @ mix[row : row + turn.shape[1], mixed]
            vectors[np.ix_(rows, own[own < count])] = idle[:, own < count]
            row, place = row + turn.shape[1], place + idle.shape[1]
        return floored(values[largest]), vectors

    @once
    def _alike(self) -> list[Index]:
        """Runs of levels of one size. A long one is cut, since its QR would cost the most."""
        order = np.argsort(self.squares, kind="stable")
        sizes = self.squares[order]
        runs = np.split(order, 1 + np.flatnonzero(np.diff(sizes) > ALIKE * sizes[1:]))
        most = max(LONGEST_RUN, 16 * len(self.others))
        return [np.sort(run)[at : at + most] for run in runs for at in range(0, len(run), most)]
