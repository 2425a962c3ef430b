"""A penalty as the solvers meet it: its weights on each coordinate, in each lane."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, ratio
from shrinkage.penalties.form import PenaltyForm
from shrinkage.runtime.once import once

BARRED = 1e200  # an L1 weight that no gradient reaches
TOUCHING = 1 - 1e-13  # of a bound: a point plus a step may round short of it
FADED = 0.02  # of its length: a block that one step shrinks further is dropped

# What each part is for a coordinate that has no penalty.
_FREE = {"l1": 0, "ridge": 0, "lower": -np.inf, "upper": np.inf, "bends": 1, "flats": 1, "norms": 0}


@dataclass(frozen=True, eq=False)
class PenaltyWeights:
    """Half the penalty is Σ l1·ρ(|b|) + ½ Σ ridge·b² + Σ over blocks of ‖norms ∘ b‖.

    `PenaltyForm` defines ρ. Each matrix is (coordinates × outputs, lanes), or None if the penalty
    lacks that part. The intercepts come first.
    """

    l1: Matrix
    ridge: Matrix
    outputs: int = 1
    classes: bool = False  # adding one number to every output changes no loss
    lower: Matrix | None = None  # without `upper`, it is 0 or −∞
    upper: Matrix | None = None
    bends: Matrix | None = None
    flats: Matrix | None = None
    norms: Matrix | None = None
    owners: Index | None = None  # each coordinate's block

    @classmethod
    def of_form(cls, form: PenaltyForm, to_theta: Matrix, free: Mask) -> Self:
        """For one output. θ is `to_theta` times each coordinate, which is barred where that is 0.

        The `free` coordinates have no penalty.
        """
        barred, units = to_theta == 0, to_theta * ~free[:, None]

        def reached(theta: Array, otherwise: float) -> Matrix:
            return np.where(units > 0, theta * ratio(1.0, units, 1.0), otherwise)

        l1, parts = np.where(barred, BARRED, form.l1 * units), dict[str, Any]()
        if form.norms is not None and form.blocks is not None:
            own = form.blocks.max(initial=0) + 1 + np.arange(len(free))
            parts |= {"norms": form.norms * units, "owners": np.where(free, own, form.blocks)}
        if form.bends is not None and form.flats is not None:
            parts |= {"bends": reached(form.bends, 1), "flats": reached(form.flats, 1)}
        if form.lower is not None and form.upper is not None:
            parts["lower"] = reached(form.lower, -np.inf)
            parts["upper"] = reached(form.upper, np.inf)
        if form.positive:
            shrunk = ~free if form.unpenalised is None else ~free & ~form.unpenalised
            unbounded = np.full_like(l1, -np.inf)
            parts["lower"] = np.where(shrunk[:, None], 0, parts.get("lower", unbounded))
        return cls(l1, form.ridges * units**2, **parts)

    def after_intercept(
        self, l1: Vector | float, ridge: Vector | float, outputs: int, classes: bool
    ) -> Self:
        """From the terms' weights for one output, and the intercept's."""
        own, top = _FREE | {"l1": l1, "ridge": ridge}, np.ones((1, self.l1.shape[1]))
        parts: dict[str, Any] = {
            name: np.vstack([top * own[name], part]).repeat(outputs, axis=0)
            for name, part in self._parts.items()
        }
        if self.owners is None:
            return replace(self, **parts, outputs=outputs, classes=classes)
        owners = np.append(np.arange(outputs), outputs + self.owners.repeat(outputs))
        alone = (np.bincount(owners) == 1)[owners, None]  # then its norm is its size
        parts["l1"] += alone * parts["norms"]
        parts["norms"] *= ~alone
        return replace(self, **parts, outputs=outputs, classes=classes, owners=owners)

    @classmethod
    def side_by_side(cls, each: Sequence[Self]) -> Self:
        names = each[0]._parts
        parts: dict[str, Any] = {n: np.hstack([one._parts[n] for one in each]) for n in names}
        return replace(each[0], **parts)

    def of(self, lanes: Index | Mask | slice) -> Self:
        return replace(self, **{name: each[:, lanes] for name, each in self._parts.items()})

    def among(self, chosen: Index, outputs: int = 1) -> Self:
        parts = {name: each.take(chosen, 0) for name, each in self._parts.items()}
        owners = None if self.owners is None else self.owners[chosen]
        return replace(self, **parts, outputs=outputs, owners=owners)

    def scaled(self, lams: Vector, ridge_lams: Vector, emptied: Mask | None = None) -> Self:
        """From the weights at λ = 1. In the `emptied` lanes, what they shrink is barred."""
        parts: dict[str, Any] = {
            name: part * lams
            for name, part in self._parts.items()
            if name in ("l1", "bends", "flats", "norms")
        }
        parts["ridge"] = np.vstack(
            [self.ridge[: self.outputs], self.ridge[self.outputs :] * ridge_lams]
        )
        barred = self.barred
        if emptied is not None and emptied.any():
            paying = self.l1 + (0 if self.norms is None else self.norms) > 0
            paying[self.outputs :] |= self.ridge[self.outputs :] > 0
            barred = barred | (paying & emptied)
        parts["l1"][barred], parts["ridge"][barred] = BARRED, 0
        return replace(self, **parts)

    @property
    def concave(self) -> bool:
        return self.flats is not None

    @property
    def plain(self) -> bool:
        """Whether it is the elastic net's, perhaps kept positive."""
        return self.upper is None and self.flats is None and self.norms is None

    @property
    def smooth(self) -> bool:
        """Whether it is at most a ridge on the coordinates that are not barred."""
        return self.plain and not (self.cornered & ~self.barred).any()

    def tangent(self, B: Matrix, lanes: Mask) -> Self:
        """In these lanes, the convex weights that touch these at B and lie above them."""
        assert self.bends is not None
        assert self.flats is not None
        return replace(
            self,
            l1=np.where(lanes, self.slopes(B), self.l1),
            bends=np.where(lanes, 1e100, self.bends),
            flats=np.where(lanes, 2e100, self.flats),
        )

    @once
    def barred(self) -> Mask:
        barred: Mask = self.l1 >= BARRED
        return barred

    @once
    def cornered(self) -> Mask:
        """Where the penalty has a corner or a bound."""
        cornered: Mask = self.l1 > 0
        if self.norms is not None:
            cornered |= self.norms > 0
        for bound in self.lower, self.upper:
            if bound is not None:
                cornered |= np.isfinite(bound)
        return cornered

    @property
    def curved(self) -> Mask:
        """The coordinates that have a part in `hessian`."""
        curved: Mask = self.ridge + (0 if self.norms is None else self.norms) > 0
        return curved

    def feasible(self, B: Matrix) -> Matrix:
        B = np.where(self.barred, 0, B)
        return B if self.lower is None else B.clip(self.lower, self.upper)

    def block_sums(self, values: Matrix) -> Matrix:
        sums: Matrix = self._membership @ values
        return sums

    def over_blocks(self, values: Matrix) -> Matrix:
        """Each coordinate gets the sum over its block."""
        return self.block_sums(values).take(self.blocks, 0)

    def radii(self, B: Matrix) -> Matrix:
        """The weighted norm of each coordinate's block."""
        return np.sqrt(self.over_blocks((self.norms * B) ** 2))

    def slopes(self, B: Matrix) -> Matrix:
        """Of each coordinate's penalty on its own size."""
        if self.bends is None or self.flats is None:
            return self.l1
        left = ratio(self.flats - np.abs(B), self.flats - self.bends, 1.0)
        return np.asarray(self.l1 * left.clip(0, 1))

    def face(self, B: Matrix) -> Mask:
        """The coordinates along which the penalty is smooth."""
        free: Mask = (B != 0) | (self.l1 == 0)
        if self.norms is not None:
            free &= (self.radii(B) > 0) | (self.norms == 0)
        if self.lower is not None:
            free &= B > TOUCHING * self.lower
        if self.upper is not None:
            free &= B < TOUCHING * self.upper
        return free

    def hessian(self, B: Matrix, lane: int, chosen: Index) -> Matrix:
        """Of half the penalty, on some coordinates of one lane's face. It leaves out any bend."""
        hessian = np.diag(self.ridge[chosen, lane])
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
        return np.where(bending, ratio(self.l1, self.flats - self.bends), 0)

    def change(self, B: Matrix, step: Matrix) -> Vector:
        """In half the penalty, with no difference of two large sums."""
        before, after = np.abs(B), np.abs(B + step)
        growth = after - before
        if self.bends is not None and self.flats is not None:
            first, last = (each.clip(self.bends, self.flats) for each in (before, after))
            growth = np.minimum(after, self.bends) - np.minimum(before, self.bends)
            growth += (last - first) * ratio(
                self.flats - (first + last) / 2, self.flats - self.bends
            )
        each = self.l1 * growth + self.ridge * step * (B + step / 2)
        if self.norms is not None:
            each += ratio(
                self.norms**2 * step * (2 * B + step), self.radii(B) + self.radii(B + step)
            )
        change: Vector = each.sum(axis=0)
        return change

    def excess(self, B: Matrix, gradient: Matrix) -> Matrix:
        """The KKT residual: the steepest way down. `gradient` is −½ that of the loss."""
        excess: Matrix = gradient - self.ridge * B
        slopes = self.slopes(B)
        if self.norms is not None:
            excess -= ratio(self.norms**2 * B, radii := self.radii(B))
        excess -= np.where(
            B, np.copysign(slopes, B), np.minimum(np.maximum(excess, -slopes), slopes)
        )
        if self.lower is not None:
            excess *= (excess > 0) | (B > TOUCHING * self.lower)
        if self.upper is not None:
            excess *= (excess < 0) | (B < TOUCHING * self.upper)
        if self.norms is not None:
            ratios = np.sqrt(self.over_blocks(ratio(excess, self.norms) ** 2))
            excess *= np.where((radii == 0) & (self.norms > 0), 1 - 1 / ratios.clip(1), 1)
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
        if self.lower is not None:
            rates.append(ratio(-direction, B - self.lower))
        if self.upper is not None:
            rates.append(ratio(direction, self.upper - B))
        return float(ratio(1.0, np.max(rates), np.inf))

    @once
    def grouping(self) -> tuple[Index, Index]:
        """The coordinates block by block, and where each block starts among them."""
        if self.owners is None:
            return np.arange(len(self.l1)), np.arange(len(self.l1) + 1)
        members = self.owners.argsort(kind="stable")
        return members, np.append(
            np.flatnonzero(np.diff(self.owners[members], prepend=-2)), len(members)
        )

    @once
    def blocks(self) -> Index:
        """Each coordinate's place in `block_sums`."""
        members, starts = self.grouping
        places = np.empty_like(members)
        places[members] = np.arange(len(starts) - 1).repeat(np.diff(starts))
        return places

    @once
    def _membership(self) -> Any:
        members, starts = self.grouping
        return csr_array((np.ones(len(members)), members, starts), (len(starts) - 1, len(members)))

    @once
    def _parts(self) -> dict[str, Any]:
        return {name: part for name in _FREE if (part := getattr(self, name)) is not None}
