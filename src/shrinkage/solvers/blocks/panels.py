"""Cycles through wide dense data in all lanes at once, a panel of whole blocks at a time.

A panel's slopes come from the residuals and its steps go back to them, by two products in float32.
Only the change since the start is held so, and a caller refines it from exact slopes.
"""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.runtime.threads import checkpoint
from shrinkage.solvers.blocks.cycling import cycle_lanes
from shrinkage.solvers.blocks.shaped import Shaped

WIDTH = 100  # terms
MOST_CYCLES = 60
DEPTH = 4  # cycles, from which Anderson's method leaps ahead


@dataclass(frozen=True, eq=False)
class _Panel:
    run: slice
    columns: Array  # (terms, rows), each of norm 1
    gram: Matrix
    grouping: tuple[Index, Index, Index]
    metric: Vector


class Panels:
    """Its terms only grow in number, so each column is fetched once."""

    def __init__(self, problem: Problem, blocks: Index) -> None:
        self.problem, self.blocks = problem, blocks
        self.terms: Index = np.empty(0, int)  # panel by panel
        self._panels: list[_Panel] = []

    def including(self, terms: Index) -> Index:
        """All its terms in order, once it holds these whole blocks too."""
        new = np.setdiff1d(terms, self.terms, True)
        new = new[self.blocks[new].argsort(kind="stable")]
        firsts = np.flatnonzero(np.diff(self.blocks[new], prepend=-1))
        cuts = firsts[np.flatnonzero(np.diff(firsts // WIDTH)) + 1]
        for own in np.split(new, cuts) if len(new) else ():
            columns, owners = self.problem.single_columns(own), self.blocks[own]
            assert columns is not None
            gram, starts = (
                (columns @ columns.T).astype(float),
                np.flatnonzero(np.diff(owners, prepend=-1, append=-1)),
            )
            metric = (np.abs(gram) * (owners[:, None] == owners)).sum(axis=1)
            run = slice(len(self.terms), len(self.terms) + len(own))
            grouping = np.arange(len(own)), starts, np.arange(len(starts) - 1)
            self._panels.append(_Panel(run, columns, gram, grouping, metric))
            self.terms = np.append(self.terms, own)
        return np.sort(self.terms)

    def solved(
        self, tolls: Shaped, B: Matrix, cross: Matrix, slopes: Matrix | None, goals: Vector
    ) -> Matrix:
        """Near the goals, if cycles get there. Without `slopes` at B, they are found roughly."""
        order = np.searchsorted(np.sort(self.terms), self.terms)
        roots, size = np.sqrt(self.problem.diagonal[self.terms]), float(goals.max())
        # In these units each column has norm 1, and the largest goal is 1.
        scales = np.array([1 / roots / size, 1 / roots**2, *[roots / size] * 4, 1 / roots / size])
        packed, start = tolls.packed[:, :, order], B[order].T * (roots / size)
        packed *= scales
        pulls = (cross if slopes is None else slopes)[order].T / (roots * size) + 0 * start
        if slopes is None:
            fitted = sum(start[:, p.run].astype(np.float32) @ p.columns for p in self._panels)
            pulls -= np.hstack([fitted @ p.columns.T for p in self._panels])
        found = self._cycled(packed, start, pulls, goals / size)
        solved = np.empty_like(B)
        solved[order] = (found * (size / roots)).T
        return tolls.feasible(solved)

    def _cycled(self, packed: Array, start: Matrix, pulls: Matrix, goals: Vector) -> Matrix:
        panels, going = self._panels, len(goals)
        # The last lanes are the slowest, so they come first and the finished ones are cut off.
        tolls, B, slopes = (
            [np.ascontiguousarray(each[::-1, ..., panel.run]) for panel in panels]
            for each in (packed, start, pulls)
        )
        fitted = np.zeros((going, panels[0].columns.shape[1]), np.float32)
        work, history = np.empty((5, max(len(panel.gram) for panel in panels))), []
        for _ in range(MOST_CYCLES):
            checkpoint()
            own, steps = fitted[:going], []
            for panel, paid, b, slope in zip(panels, tolls, B, slopes, strict=True):
                step = own @ panel.columns.T
                cycle_lanes(panel.gram, paid, *panel.grouping, panel.metric, b, slope, step, work)
                own += step @ panel.columns
                steps.append(step)
            moved = np.hstack(steps)
            short = np.abs(moved).max(axis=1) > 0.3 * goals[::-1][:going]
            if not (going := 1 + int(np.flatnonzero(short).max(initial=-1))):
                break
            history.append((moved, own.copy()))
            if len(history) == DEPTH:
                self._leap(history, B, fitted[:going])
                history = []
        return np.hstack(B)[::-1]

    def _leap(self, history: list[tuple[Array, Array]], B: list[Matrix], fitted: Array) -> None:
        """To the mixture of the last points whose own step would be least."""
        steps, fits = (
            np.stack([each[: len(fitted)] for each in part], 1)
            for part in zip(*history, strict=True)
        )
        products = (steps @ steps.transpose(0, 2, 1)).astype(float)
        products = ratio(products, np.trace(products, 0, 1, 2)[:, None, None]) + 1e-6 * np.eye(
            DEPTH
        )
        shares = np.linalg.solve(products, np.ones((len(fitted), DEPTH, 1)))[:, :, 0]
        shares /= shares.sum(axis=1, keepdims=True)
        back = (shares.cumsum(axis=1) - shares).astype(np.float32)  # of each step, to be undone
        leap = (back[:, None] @ steps)[:, 0]
        fitted[:] = (shares.astype(np.float32)[:, None] @ fits)[:, 0]
        for panel, own in zip(self._panels, B, strict=True):
            own[: len(fitted)] -= leap[:, panel.run]
