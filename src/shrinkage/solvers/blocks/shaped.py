"""Tolls in their most general form. Every array is (coordinates × outputs, lanes)."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, ratio
from shrinkage.runtime.once import once
from shrinkage.solvers.newton.tolls import BARRED, Tolls

TOUCHING = 1 - 1e-13  # of a bound: a point plus a step may round short of it
FADED = 0.02  # of its length: a block that one step shrinks further is dropped


@dataclass(frozen=True, eq=False)
class Shaped(Tolls):
    """See `Charges`, whose parts these are. A part that a penalty lacks is None."""

    lower: Matrix | None = None
    upper: Matrix | None = None
    bends: Matrix | None = None
    flats: Matrix | None = None
    norms: Matrix | None = None
    owners: Index | None = None  # each coordinate's block

    @classmethod
    def like(cls, tolls: Tolls, **parts: Any) -> "Shaped":
        if isinstance(tolls, Shaped):
            return tolls
        if tolls.positive.any():
            unbounded = np.full_like(tolls.limits, np.inf)
            parts["lower"] = np.where(tolls.positive, 0, parts.get("lower", -unbounded))
            parts.setdefault("upper", unbounded)
        return cls(tolls.limits, tolls.ridges, tolls.positive & False, tolls.outputs, **parts)

    @property
    def concave(self) -> bool:
        return self.flats is not None

    def of(self, lanes: Index | Mask | slice) -> Self:
        return replace(self, **{name: each[:, lanes] for name, each in self._by_lane().items()})

    def among(self, chosen: Index) -> Self:
        parts = {name: each[chosen] for name, each in self._by_lane().items()}
        owners = None if self.owners is None else self.owners[chosen]
        return replace(self, **parts, positive=self.positive[chosen], outputs=1, owners=owners)

    def for_share(self, share: float) -> Self:
        norms = None if self.norms is None else share * self.norms
        return replace(super().for_share(share), norms=norms)

    def tangent(self, B: Matrix) -> Self:
        """The convex tolls that touch these at B, and lie above them."""
        return replace(self, limits=self.slopes(B), bends=None, flats=None)

    @once
    def cornered(self) -> Mask:
        cornered: Mask = self.limits > 0
        if self.norms is not None:
            cornered |= self.norms > 0
        if self.lower is not None and self.upper is not None:
            cornered |= np.isfinite(self.lower) | np.isfinite(self.upper)
        return cornered

    def feasible(self, B: Matrix) -> Matrix:
        B = super().feasible(B)
        return B if self.lower is None else B.clip(self.lower, self.upper)

    def over_blocks(self, values: Matrix) -> Matrix:
        """Each coordinate gets the sum over its block."""
        places, members = self._membership
        sums: Matrix = (members @ values)[places]
        return sums

    def radii(self, B: Matrix) -> Matrix:
        """What each coordinate's block pays."""
        return np.sqrt(self.over_blocks((self.norms * B) ** 2))

    def slopes(self, B: Matrix) -> Matrix:
        """Of what each coordinate pays for its own size."""
        if self.bends is None or self.flats is None:
            return self.limits
        left = ratio(self.flats - np.abs(B), self.flats - self.bends, 1.0)
        return np.asarray(self.limits * left.clip(0, 1))

    def face(self, B: Matrix) -> Mask:
        free: Mask = (B != 0) | (self.limits == 0)
        if self.norms is not None:
            free &= (self.radii(B) > 0) | (self.norms == 0)
        if self.lower is not None and self.upper is not None:
            free &= (B > TOUCHING * self.lower) & (B < TOUCHING * self.upper)
        return free

    @property
    def curved(self) -> Mask:
        return super().curved if self.norms is None else super().curved | (self.norms > 0)

    def hessian(self, B: Matrix, lane: int, chosen: Index) -> Matrix:
        hessian = super().hessian(B, lane, chosen)
        if self.norms is not None and self.owners is not None:
            b, owners = B[:, [lane]], self.owners[chosen]
            radii = np.sqrt(self.over_blocks((self.norms[:, [lane]] * b) ** 2))[chosen, 0]
            shares = ratio(self.norms[chosen, lane] * b[chosen, 0], radii)  # 1 for a term alone
            across = np.eye(len(chosen)) - np.outer(shares, shares) * (owners[:, None] == owners)
            across.flat[:: len(chosen) + 1] = across.diagonal().clip(0)
            scales = ratio(self.norms[chosen, lane], np.sqrt(radii))
            hessian += across * np.outer(scales, scales)
        return hessian

    def concavity(self, B: Matrix) -> Matrix:
        """What the bends take from the Hessian's diagonal."""
        if self.bends is None or self.flats is None:
            return np.zeros_like(B)
        bending = (np.abs(B) > self.bends) & (np.abs(B) < self.flats)
        return np.where(bending, ratio(self.limits, self.flats - self.bends), 0)

    def change(self, B: Matrix, step: Matrix) -> Vector:
        before, after = np.abs(B), np.abs(B + step)
        growth = after - before
        if self.bends is not None and self.flats is not None:
            first, last = (each.clip(self.bends, self.flats) for each in (before, after))
            growth = np.minimum(after, self.bends) - np.minimum(before, self.bends)
            growth += (last - first) * ratio(
                self.flats - (first + last) / 2, self.flats - self.bends
            )
        each = self.limits * growth + self.ridges * step * (B + step / 2)
        if self.norms is not None:
            each += ratio(
                self.norms**2 * step * (2 * B + step), self.radii(B) + self.radii(B + step)
            )
        change: Vector = each.sum(axis=0)
        return change

    def excess(self, B: Matrix, gradient: Matrix) -> Matrix:
        """The steepest way down, which is 0 at a stationary point."""
        excess: Matrix = gradient - self.ridges * B
        slopes = self.slopes(B)
        if self.norms is not None:
            excess -= ratio(self.norms**2 * B, radii := self.radii(B))
        excess -= np.where(B, slopes * np.sign(B), excess.clip(-slopes, slopes))
        if self.lower is not None and self.upper is not None:
            excess *= np.where(excess > 0, B < TOUCHING * self.upper, B > TOUCHING * self.lower)
        if self.norms is not None:
            pulls = np.sqrt(self.over_blocks(ratio(excess, self.norms) ** 2))
            excess *= np.where((radii == 0) & (self.norms > 0), 1 - 1 / pulls.clip(1), 1)
        return excess

    def violation(self, B: Matrix, gradient: Matrix) -> Matrix:
        return np.abs(self.excess(B, gradient))

    def confined(self, B: Matrix, target: Matrix) -> Matrix:
        """Stopped at any corner or bound that lies on the way from B."""
        target = np.where((target * B < 0) & (self.slopes(B) > 0), 0, target)
        if self.norms is not None:
            target[self.over_blocks(self.norms**2 * B * (target - FADED * B)) < 0] = 0
        return target if self.lower is None else target.clip(self.lower, self.upper)

    def reach(self, B: Matrix, direction: Matrix) -> float:
        """The multiple of one lane's direction at which it first meets a corner or a bound."""
        rates = [ratio(-direction * np.sign(B) * (self.slopes(B) > 0), np.abs(B))]
        if self.norms is not None:
            inward = -self.over_blocks(self.norms**2 * B * direction)
            rates.append(ratio(inward, self.radii(B) ** 2))
        if self.lower is not None and self.upper is not None:
            room = np.where(direction > 0, self.upper - B, B - self.lower)
            rates.append(ratio(np.abs(direction), room))
        return float(ratio(1.0, np.max(rates), np.inf))

    @once
    def packed(self) -> Array:
        """(lanes, 7, coordinates), for the kernels."""
        parts = (
            self.limits,
            self.ridges,
            self.lower,
            self.upper,
            self.bends,
            self.flats,
            self.norms,
        )
        absent = 0, 0, -np.inf, np.inf, BARRED, BARRED, 0
        packed = np.empty((self.limits.shape[1], len(parts), len(self.limits)))
        for row, (part, otherwise) in enumerate(zip(parts, absent, strict=True)):
            packed[:, row] = otherwise if part is None else part.T
        return packed

    @once
    def grouping(self) -> tuple[Index, Index]:
        """The coordinates block by block, and where each block starts among them."""
        if self.owners is None:
            return np.arange(len(self.limits)), np.arange(len(self.limits) + 1)
        members = self.owners.argsort(kind="stable")
        return members, np.flatnonzero(np.diff(self.owners[members], prepend=-2, append=-2))

    @once
    def _membership(self) -> tuple[Index, Any]:
        members, starts = self.grouping
        places = np.empty_like(members)
        places[members] = np.arange(len(starts) - 1).repeat(np.diff(starts))
        return places, csr_array((np.ones(len(members)), members, starts))

    def _by_lane(self) -> dict[str, Any]:
        names = {each.name for each in fields(self)} - {"positive", "outputs", "ties", "owners"}
        return {name: part for name in names if (part := getattr(self, name)) is not None}
