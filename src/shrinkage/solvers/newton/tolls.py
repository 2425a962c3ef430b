"""A penalty as a solver meets it: what each coordinate pays, in each lane."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, column_products, column_squares
from shrinkage.runtime.once import once
from shrinkage.solvers.newton.ties import Ties

BARRED = 1e200  # a limit that no gradient reaches


@dataclass(frozen=True, eq=False)
class Tolls:
    """Half the penalty is Σ limit·|b| + ½ ridge·b². Both are (coordinates × outputs, lanes)."""

    limits: Matrix
    ridges: Matrix
    positive: Mask  # (coordinates × outputs, 1)
    outputs: int
    ties: tuple[Ties, ...] = ()

    @classmethod
    def for_each_output(cls, limits: Matrix, ridges: Matrix, positive: Mask, outputs: int) -> Self:
        each = (
            np.repeat(values, outputs, axis=0) for values in (limits, ridges, positive[:, None])
        )
        return cls(next(each), next(each), next(each), outputs)

    def of(self, lanes: Index | Mask | slice) -> Self:
        return replace(self, limits=self.limits[:, lanes], ridges=self.ridges[:, lanes])

    def for_share(self, share: float) -> Self:
        limits = np.where(self.barred, self.limits, share * self.limits)
        return replace(self, limits=limits, ridges=share * self.ridges)

    def feasible(self, B: Matrix) -> Matrix:
        return np.where(self.barred, 0, B)

    def face(self, B: Matrix) -> Mask:
        """The coordinates along which the penalty is smooth."""
        free: Mask = (B != 0) | ~self.cornered
        return free

    @property
    def curved(self) -> Mask:
        """The coordinates that have a part in `hessian`."""
        curved: Mask = self.ridges > 0
        return curved

    def hessian(self, B: Matrix, lane: int, chosen: Index) -> Matrix:
        """Of half the penalty, on some coordinates of one lane's face. It leaves out any bend."""
        return np.diag(self.ridges[chosen, lane])

    def loosen(self, B: Matrix, moving: Mask, gradient: Matrix) -> None:
        """See `Ties`. It changes B and `moving`."""
        if self.ties:
            plain, pulls = (self.limits > 0) & (self.ridges == 0) & ~self.positive, np.abs(gradient)
            for ties in self.ties:
                ties.loosen(B, moving, plain, self.limits, pulls)

    @once
    def anchored(self) -> Mask:
        """The first class of each coordinate that pays nothing: the others may move against it."""
        anchored = np.zeros(self._by_output(self.limits).shape, bool)
        anchored[:, 0] = self._free[:, 0]
        return anchored.reshape(self.limits.shape)

    def centred(self, B: Matrix) -> Matrix:
        """With the classes of each smooth coordinate summing to 0, which a ridge likes best."""
        if self.outputs == 1:
            return B
        shaped, smooth = self._by_output(B), ~self._by_output(self.cornered).any(1, keepdims=True)
        return np.asarray(shaped - smooth * shaped.mean(axis=1, keepdims=True)).reshape(B.shape)

    @once
    def _free(self) -> Mask:
        paid = self._by_output(self.cornered | (self.ridges > 0)).any(axis=1, keepdims=True)
        return np.asarray(~paid & (self.outputs > 1))

    def _by_output(self, values: Array) -> Array:
        return values.reshape(-1, self.outputs, values.shape[1])

    @once
    def cornered(self) -> Mask:
        """Where the penalty has a corner at 0."""
        cornered: Mask = (self.limits > 0) | self.positive
        return cornered

    @once
    def barred(self) -> Mask:
        barred: Mask = self.limits >= BARRED
        return barred

    def pull(self, gradient: Array) -> Array:
        return np.where(self.positive, gradient, np.abs(gradient))

    def change(self, B: Matrix, step: Matrix) -> Vector:
        """In half the penalty, with no difference of two large sums."""
        sizes = column_products(self.limits, np.abs(B + step) - np.abs(B))
        change: Vector = sizes + np.einsum("jl,jl,jl->l", self.ridges, step, B + step / 2)
        return change

    def violation(self, B: Matrix, gradient: Matrix) -> Matrix:
        """How far each coordinate is from its optimality condition. `gradient` is the loss's."""
        gradient = gradient - self.ridges * B
        at_zero = np.maximum(self.pull(gradient) - self.limits, 0)
        misses: Matrix = np.where(B, np.abs(gradient - self.limits * np.sign(B)), at_zero)
        return misses


def lengths(B: Matrix) -> Vector:
    """Of each lane's step: roughly the root mean square of its change in η."""
    norms: Vector = np.sqrt(column_squares(B))
    return norms
