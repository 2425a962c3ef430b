"""The columns that the lasso's solver is given, with their block of G."""

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix
from shrinkage.design.problems.base import Problem
from shrinkage.messages import Argument, Message
from shrinkage.runtime import memory
from shrinkage.runtime.jit import kernel


class WorkingSet:
    """A column keeps its slot until a newcomer needs it, so only new rows of G are computed."""

    def __init__(self, problem: Problem, ridge: float) -> None:
        self._problem, self._ridge = problem, ridge
        self._slots = np.full(len(problem.diagonal), -1)  # of each term
        self.terms: Index = np.empty(0, int)  # in each slot
        self.gram = np.empty((0, 0))  # with room to spare, and the ridge on its diagonal
        self.wanted: Mask = np.empty(0, bool)  # the slots that the solver is to look at

    def holds(self, terms: Index) -> Mask:
        slots = self._slots[terms]
        held: Mask = np.append(self.wanted, False)[slots]
        return held

    def choose(self, terms: Index, held: Index) -> None:
        """Want these terms, and the slots `held`."""
        slots, size = self._slots[terms], len(self.terms)
        wanted = np.zeros(size, bool)
        wanted[held] = wanted[slots[slots >= 0]] = True
        new = terms[slots < 0]
        reused = np.flatnonzero(~wanted)[: len(new)]
        places = np.append(reused, np.arange(size, size + len(new) - len(reused)))
        self._slots[self.terms[reused]] = -1
        self._grow(size + len(new) - len(reused))
        self.wanted = np.append(wanted, np.ones(len(self.terms) - size, bool))
        self.terms[places], self._slots[new], self.wanted[places] = new, places, True
        if len(new):
            rows = self._problem.block(new, self.terms if size else new)
            rows[np.arange(len(new)), places] += self._ridge
            _set_both_ways(self.gram, places, np.ascontiguousarray(rows))

    def _grow(self, size: int) -> None:
        before = len(self.terms)
        self.terms = np.append(self.terms, np.zeros(size - before, int))
        if size > len(self.gram):
            room = min(size + size // 4, len(self._slots))
            what = f"The cross-products of {room:,} terms that are in or near the fit"
            memory.require(2 * room**2, what, Message("Give a larger ", Argument("lam"), "."))
            gram, self.gram = self.gram, np.empty((room, room))
            self.gram[:before, :before] = gram[:before, :before]


@kernel
def _set_both_ways(gram: Matrix, places: Index, rows: Matrix) -> None:
    for i in range(len(places)):
        for j in range(rows.shape[1]):
            gram[places[i], j] = rows[i, j]
    for j in range(rows.shape[1]):
        for i in range(len(places)):
            gram[j, places[i]] = rows[i, j]
