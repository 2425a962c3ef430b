"""Huber's loss where nearly all residuals lie beyond δ, so that it is all but a sum of corners.

Newton's method then meets a new corner at every step. The primal-dual form (Chan, Golub and
Mulet, 1999) also carries each row's pull, which lags its residual. A row whose pull and residual
disagree gets curvature, and so does not swing back and forth. It needs no line search.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, spans
from shrinkage.design.problems.objective import Objective
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import Curvature, Formed, Implicit
from shrinkage.design.sweeps.rows import Rows
from shrinkage.losses.huber import Huber
from shrinkage.solvers.newton.descent import GOAL, Descent
from shrinkage.solvers.newton.quadratic import stepped
from shrinkage.solvers.newton.surfaces import Held, Surface, Swept

PLAIN_ROUNDS = 12  # of Newton's method, which settle any lane that has enough rows within δ
MOST_ROUNDS = 150
LAG = 0.5  # of a pull's distance from ±δ: what is left of it after one step, at the least
FLOOR = 1e-6
MOST_NUMBERS = 2**22

State = list[Array]  # each row's residual, pull and curvature
Probe = Callable[[Matrix, Index], tuple[Matrix, Curvature]]


def exactly(problem: Objective, descent: Descent, surface: Surface, lanes: Index) -> None:
    """As `Descent.exactly`, for Huber's loss."""
    descent.exactly(surface, lanes, rounds=PLAIN_ROUNDS)
    descent.drifting[:] = False  # an optimum exists, though the loss may be flat there
    if not len(lanes := lanes[descent.miss[lanes] > GOAL]):
        return
    if isinstance(surface, Swept) and surface.rereads:
        for run in spans(len(lanes), len(descent.point) ** 2, 4 * MOST_NUMBERS):
            _bend(descent, lanes[run], _Replayed(problem, surface.coordinates))
        return
    if isinstance(surface, Swept):
        design = problem.design
        surface = Held(design.held_rows(surface.coordinates, problem.train, problem.scaling), False)
    assert isinstance(surface, Held)
    for run in spans(len(lanes), len(surface.rows.y), MOST_NUMBERS):
        _bend(descent, lanes[run], _Remembered(surface.rows))


def _bend(descent: Descent, lanes: Index, probe: Probe) -> None:
    """Each lane is left at the point that missed least."""
    B, going = descent.point[:, lanes], np.arange(len(lanes))
    for _ in range(MOST_ROUNDS):
        gradient, curvature = probe(B, going)
        miss = (descent.tolls.of(lanes).violation(B, gradient) / descent.yard).max(axis=0)
        better = miss < descent.miss[lanes]
        descent.point[:, lanes[better]], descent.miss[lanes[better]] = B[:, better], miss[better]
        descent.gradient[:, lanes[better]] = gradient[:, better]
        if not len(going := np.flatnonzero(miss > GOAL)):
            return
        lanes, reduction = lanes[going], np.full(len(going), 1e-6)
        tolls = descent.tolls.of(lanes)
        B = stepped(curvature.of(going), tolls, B[:, going], gradient[:, going], reduction)


def _moved(rows: Rows, B: Matrix, state: State | None) -> State:
    assert isinstance(rows.loss, Huber)
    delta, residual = rows.loss.delta, rows.y - rows.eta(B[:, None])
    if state is None:
        pull = (1 - LAG) * residual.clip(-delta, delta)
    else:
        before, old, h = state
        pull = before.clip(-delta, delta) + h * (residual - before)
        pull = pull.clip(LAG * (old + delta) - delta, delta - LAG * (delta - old))
    size = np.abs(residual)
    beyond = np.maximum(delta - pull * np.sign(residual), FLOOR * delta) / size.clip(delta)
    return [residual, pull, np.where(size <= delta, 1.0, beyond)]


class _Remembered:
    """Rows in memory keep their pulls."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.state: State | None = None

    def __call__(self, B: Matrix, going: Index) -> tuple[Matrix, Curvature]:
        rows = self.rows
        self.state = _moved(rows, B, self.state and [each[:, :, going] for each in self.state])
        return rows.back(rows.slopes(B[:, None])[0])[:, 0], Implicit(rows, self.state[2], False)


class _Replayed:
    """A stream's rows work theirs out again, from all the points so far."""

    def __init__(self, problem: Objective, coordinates: Coordinates) -> None:
        self.problem, self.coordinates = problem, coordinates
        self.points: list[Matrix] = []

    def __call__(self, B: Matrix, going: Index) -> tuple[Matrix, Curvature]:
        self.points = [*(each[:, going] for each in self.points), B]
        gradient, *matrices = self.problem.total_of(
            partial(_replay, self.points),
            self.coordinates,
            outputs=4 * B.shape[1],
            least_rows=8 * len(B),
        )
        places = np.arange(B.shape[1], dtype=float)
        return gradient[:, 0], Formed(places, tuple(matrices), B, places)


def _replay(points: list[Matrix], rows: Rows) -> tuple[Any, ...]:
    state = _moved(rows, points[0], None)
    for B in points[1:]:
        state = _moved(rows, B, state)
    hessians = (rows.hessian(h) for h in np.moveaxis(state[2], 2, 0))
    return rows.back(rows.slopes(points[-1][:, None])[0]), *hessians
