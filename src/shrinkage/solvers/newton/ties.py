"""Coefficients that can move together and change no loss: a term's classes, or a column's levels.

Under the lasso the best such move puts their median at 0. Were all left free, the equations of a
Newton step would have no solution, so one is held there.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix
from shrinkage.design.problems.objective import Objective


@dataclass(frozen=True, eq=False)
class Ties:
    """Each array is (sets, members)."""

    places: Index
    way: Matrix  # the move that changes nothing

    def loosen(self, B: Matrix, moving: Mask, plain: Mask, limits: Matrix, pulls: Matrix) -> None:
        """In B and `moving`, where all of a set are moving and pay `limits` alone."""
        sets, lanes = np.nonzero((moving & plain)[self.places].all(axis=1))
        if not len(sets):
            return
        at, way, each = (self.places[sets], lanes[:, None]), self.way[sets], np.arange(len(sets))
        values, weights = B[at] / way, limits[at] * way
        order = values.argsort(axis=1)
        ranked, shares = (np.take_along_axis(a, order, 1) for a in (values, weights))
        below = shares.cumsum(axis=1) / shares.sum(axis=1, keepdims=True)
        low, high = (ranked[each, (below > 0.5 + side).argmax(axis=1)] for side in (-1e-9, 1e-9))
        values -= np.where(np.abs(low) <= np.abs(high), low, high)[:, None]
        held = np.where(values == 0, pulls[at] / limits[at], np.inf).argmin(axis=1)
        B[at], moving[at[0][each, held], lanes] = values * way, False


def ties_among(problem: Objective, terms: Index) -> Iterator[Ties]:
    outputs, scale = problem.outputs, problem.coordinates(terms).scale
    if problem.loss.coupled:
        places = np.arange(outputs, (1 + len(terms)) * outputs).reshape(-1, outputs)
        yield Ties(places, np.ones(places.shape))
    schema = problem.design.source.schema
    for name, own in schema.text_terms.items() if problem.scaling.intercept else ():
        first, last = np.searchsorted(terms, [own.start, own.stop])
        if 1 < last - first == len(schema.levels[name]):
            places = np.arange(first + 1, last + 1) * outputs + np.arange(outputs)[:, None]
            yield Ties(places, np.broadcast_to(1 / scale[first:last], places.shape))
