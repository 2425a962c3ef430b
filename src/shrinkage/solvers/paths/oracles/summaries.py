"""Gradients and Hessians of squared error, from cross-products."""

from collections.abc import Sequence

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import (
    Curvature,
    Formed,
    Hessian,
    overlap_in,
)
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.solvers.paths.oracles.base import LEAST_SCREENED, Oracle


class BySummaries(Oracle):
    """Squared error, from each training set's cross-products. They need no intercept."""

    def __init__(
        self,
        problems: Sequence[Problem],
        responses: Index,
        coordinates: Coordinates,
        to_theta: Matrix,
        screens: bool,
    ) -> None:
        super().__init__(coordinates, len(responses))
        self.problems, self.responses, self._to_theta = problems, responses, to_theta
        self.screens = screens and len(coordinates) > LEAST_SCREENED
        self._hessians: dict[int, Hessian] = {}

    def select(self, chosen: Index) -> None:
        if not np.array_equal(chosen, self.chosen):
            self._hessians = {}
        super().select(chosen)

    def gradient(self, B: Matrix, lanes: Index, single: bool, stale: Mask) -> Matrix:
        every = self.everywhere(B, lanes, single).reshape(len(self.coordinates), -1)
        return every[self.chosen].reshape(B.shape)

    def everywhere(self, B: Matrix, lanes: Index, single: bool) -> Matrix:
        self._sets, terms, places = self.sets[lanes], self.coordinates.terms, self.chosen[1:] - 1
        shaped = B.reshape(len(self.chosen), self.outputs, -1)[1:]
        every = np.zeros((len(self.coordinates), self.outputs, len(lanes)))
        for each in np.unique(self._sets):
            own, units = np.flatnonzero(self._sets == each), self._to_theta[:, [each]]
            theta = shaped[:, :, own].reshape(len(places), self.outputs * len(own)) * units[places]
            used, responses = theta.any(axis=1), self.responses.repeat(len(own))
            found = self.problems[each].gradient(terms[places[used]], theta[used], responses)
            every[1:, :, own] = (found[terms] * units).reshape(len(terms), self.outputs, len(own))
        return every.reshape(-1, len(lanes))

    def curvature(self, accepted: Mask) -> Curvature:
        hessians = tuple(map(self._hessian, self._sets[accepted].tolist()))
        overlap = None
        if self.owners is not None:
            overlap = overlap_in(hessians[0].matrix, self.owners[self.chosen]).repeat(self.outputs)
        weights = np.array([each.weight for each in hessians])
        return Formed(hessians, weights, None, overlap, self.outputs)

    def _hessian(self, each: int) -> Hessian:
        if each not in self._hessians:
            problem, places = self.problems[each], self.chosen[1:] - 1
            terms, units = self.coordinates.terms[places], self._to_theta[places, each]
            what = f"The cross-products of {len(terms):,} terms that are in or near the fit"
            memory.require(
                3 * len(terms) ** 2, what, Message("Give a larger ", Argument("lam"), ".")
            )
            matrix = np.zeros((len(self.chosen),) * 2)
            matrix[0, 0] = weight = problem.margins.weight * self.coordinates.unit**2
            matrix[1:, 1:] = problem.block(terms, terms) * units * units[:, None]
            self._hessians[each] = Hessian(matrix, weight)
        return self._hessians[each]
