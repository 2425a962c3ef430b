"""Huber's loss where nearly all residuals lie beyond δ, so that it is all but a sum of corners.

Newton's method then meets a new corner at every step. The primal-dual form (Chan, Golub and
Mulet, 1999) also carries each row's dual, which lags its residual. A row whose dual and residual
disagree gets curvature, and so does not swing back and forth. It needs no line search.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, spans
from shrinkage.design.routes.swept import SweptDesign
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import Curvature, Formed, Hessian, Implicit
from shrinkage.design.sweeps.rows import Rows
from shrinkage.losses.huber import Huber
from shrinkage.solvers.paths.newton import GOAL, Newton
from shrinkage.solvers.paths.oracles.base import OfRows
from shrinkage.solvers.paths.quadratic.model import Quadratic

PLAIN_ROUNDS = 12  # of Newton's method, which settle any lane that has enough rows within δ
MOST_ROUNDS = 150
LAG = 0.5  # of a dual's distance from ±δ: what is left of it after one step, at the least
FLOOR = 1e-6
MOST_NUMBERS = 2**22

State = list[Array]  # each row's residual, dual and curvature
Lost = Callable[[Matrix], bool]
Probe = Callable[[Matrix, Index], tuple[Matrix, Curvature]]


def exactly(
    newton: Newton, lanes: Index, goal: float = GOAL, is_lost: Lost = lambda _: False
) -> bool:
    """As `Newton.exactly`, for Huber's loss. False if given up, at a point that `is_lost`."""
    if is_lost(newton.point[:, lanes]):
        return False
    if goal <= GOAL:
        newton.exactly(lanes, rounds=PLAIN_ROUNDS)
    newton.step[:, lanes] = 0
    newton.drifting[:] = False  # an optimum exists, though the loss may be flat there
    lanes, oracle = lanes[newton.kkt_residual[lanes] > goal], newton.oracle
    assert isinstance(oracle, OfRows)
    design, coordinates = oracle.design, oracle.coordinates
    if oracle.screens:
        coordinates = coordinates.among(oracle.chosen[1:] - 1)
    for each in np.unique(oracle.sets[lanes]):
        own, train = lanes[oracle.sets[lanes] == each], oracle.trains[:, each]
        rows = None if oracle.rereads else design.held_rows(coordinates, train, oracle.scaling)
        for run in spans(
            len(own), len(rows.y) if rows else len(newton.point) ** 2 // 4, MOST_NUMBERS
        ):
            probe = _Remembered(rows) if rows else _Replayed(design, coordinates, train)
            if not _iterate(newton, own[run], probe, goal, is_lost):
                return False
    return True


def _iterate(newton: Newton, lanes: Index, probe: Probe, goal: float, is_lost: Lost) -> bool:
    """Each lane is left at the point that missed least."""
    B, going = newton.point[:, lanes], np.arange(len(lanes))
    for _ in range(MOST_ROUNDS):
        gradient, curvature = probe(B, going)
        kkt_residual = (
            newton.weights.of(lanes).violation(B, gradient) / newton.scale[:, lanes]
        ).max(axis=0)
        better = kkt_residual < newton.kkt_residual[lanes]
        newton.point[:, lanes[better]], newton.kkt_residual[lanes[better]] = (
            B[:, better],
            kkt_residual[better],
        )
        if not len(going := np.flatnonzero(kkt_residual > goal)):
            return True
        if is_lost(B):
            return False
        lanes, B = lanes[going], B[:, going]
        model = Quadratic(curvature.of(going), newton.weights.of(lanes), B, gradient[:, going])
        B = newton.ties.settled(model.least(1e-6, eager=2)[0], model.weights)
    return True


def _moved(rows: Rows, B: Matrix, state: State | None) -> State:
    assert isinstance(rows.loss, Huber)
    delta, residual = rows.loss.delta, rows.y - rows.eta(B[:, None])
    if state is None:
        dual = (1 - LAG) * residual.clip(-delta, delta)
    else:
        before, old, h = state
        dual = before.clip(-delta, delta) + h * (residual - before)
        dual = dual.clip(LAG * (old + delta) - delta, delta - LAG * (delta - old))
    size = np.abs(residual)
    beyond = np.maximum(delta - dual * np.sign(residual), FLOOR * delta) / size.clip(delta)
    return [residual, dual, np.where(size <= delta, 1.0, beyond)]


class _Remembered:
    """Rows in memory keep their duals."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.state: State | None = None

    def __call__(self, B: Matrix, going: Index) -> tuple[Matrix, Curvature]:
        rows = self.rows
        self.state = _moved(rows, B, self.state and [each[:, :, going] for each in self.state])
        return rows.back(rows.slopes(B[:, None])[0])[:, 0], Implicit(rows, self.state[2])


class _Replayed:
    """A stream's rows work theirs out again, from all the points so far."""

    def __init__(self, design: SweptDesign, coordinates: Coordinates, train: Mask) -> None:
        self.design, self.coordinates, self.train = design, coordinates, train
        self.points: list[Matrix] = []

    def __call__(self, B: Matrix, going: Index) -> tuple[Matrix, Curvature]:
        self.points = [*(each[:, going] for each in self.points), B]
        gradient, *matrices = self.design.total_of(
            partial(_replay, self.points),
            self.coordinates,
            self.train,
            outputs=4 * B.shape[1],
            least_rows=8 * len(B),
        )
        weights = np.array([each[0, 0] for each in matrices])
        return gradient[:, 0], Formed(tuple(map(Hessian, matrices, weights)), weights)


def _replay(points: list[Matrix], rows: Rows) -> tuple[Any, ...]:
    state = _moved(rows, points[0], None)
    for B in points[1:]:
        state = _moved(rows, B, state)
    hessians = (rows.hessian(h) for h in np.moveaxis(state[2], 2, 0))
    return rows.back(rows.slopes(points[-1][:, None])[0]), *hessians
