"""From a penalty's charges on θ to the tolls of a solver's coordinates."""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Mask, Matrix, Vector, ratio
from shrinkage.penalties.charges import Charges
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.newton.tolls import BARRED, Tolls

_PLAIN = "limits", "ridges", "positive"
_ABSENT = {"lower": -np.inf, "upper": np.inf, "bends": 1, "flats": 1, "norms": 0}


def charged(
    charges: Charges, to_theta: Vector, emptied: Mask, outputs: int, free: Mask | None = None
) -> Tolls:
    """θ is `to_theta` times each coordinate, which is barred where that is 0.

    In the lanes that are `emptied`, so is whatever pays. The `free` coordinates pay nothing.
    """
    units, paying = to_theta[:, None], np.ones(len(to_theta), bool) if free is None else ~free
    shrunk = paying if charges.spared is None else paying & ~charges.spared
    barred = (units == 0) | (shrunk[:, None] & emptied)
    paid = units * paying[:, None] * ~barred

    def spread(values: Array) -> Matrix:
        return np.broadcast_to(values, barred.shape).repeat(outputs, axis=0)

    def reached(theta: Array, otherwise: float) -> Matrix:
        """In a coordinate's own units."""
        return spread(np.where(paid > 0, theta * ratio(1.0, units, 1.0), otherwise))

    limits = np.where(barred, BARRED, charges.limits * paid)
    parts: dict[str, Array] = {}
    if charges.norms is not None and charges.blocks is not None:
        norms = charges.norms * paid
        places = np.unique(charges.blocks, return_inverse=True)[1]
        counts = np.bincount(places, paying)
        alone = (outputs * counts[places] == 1)[:, None]  # then its norm is its size
        limits, norms = limits + alone * norms, ~alone * norms
        if norms.any():
            own = np.where(paying, places, len(counts) + np.arange(len(places)))
            parts |= {"norms": spread(norms), "owners": own.repeat(outputs)}
    if charges.bends is not None and charges.flats is not None:
        parts |= {"bends": reached(charges.bends, 1), "flats": reached(charges.flats, 1)}
    if charges.lower is not None and charges.upper is not None:
        parts |= {"lower": reached(charges.lower, -np.inf), "upper": reached(charges.upper, np.inf)}
    tolls = Tolls.for_each_output(
        limits, charges.ridges * paid**2, shrunk & charges.positive, outputs
    )
    return Shaped.like(tolls, **parts) if parts else tolls


def beneath(head: Tolls, rest: Tolls) -> Tolls:
    """With plain tolls for some coordinates ahead of the rest."""
    stacked: dict[str, Any] = {
        name: np.vstack([getattr(head, name), getattr(rest, name)]) for name in _PLAIN
    }
    if isinstance(rest, Shaped):
        for name, absent in _ABSENT.items():
            if (part := getattr(rest, name)) is not None:
                stacked[name] = np.vstack([np.full_like(head.limits, absent), part])
        if rest.owners is not None:
            stacked["owners"] = np.append(
                np.arange(len(head.limits)), len(head.limits) + rest.owners
            )
    return replace(rest, **stacked)
