"""A path in a solver's coordinates, and what is worked out from the curvature along it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import orth
from scipy.linalg.lapack import dpotrf, dpotri

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector, column_squares, spans
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.design.sweeps import jobs
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.design.sweeps.curvature import Implicit
from shrinkage.design.sweeps.rows import Rows
from shrinkage.errors import DataWarning, SeparationWarning, ShrinkageWarning, listing
from shrinkage.messages import Argument, Either
from shrinkage.penalties.weights import PenaltyWeights
from shrinkage.runtime import memory
from shrinkage.runtime.once import once
from shrinkage.solvers.degrees import estimated_df

MOST_INVERTED = 3000  # coefficients; with more, degrees of freedom are estimated
MOST_AT_EVERY_POINT = (
    2e8  # operations: with more, a path's degrees of freedom are worked out at a few points
)
MOST_BY_ROWS = 1e9  # operations in the products of the rows
SPOT_LANES = 6
FLAT = 1e-11  # of the largest curvature: where the inverse of a Hessian is cut off


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Objective
    coordinates: Coordinates
    B: Matrix  # flat: (coordinates × outputs, lanes)
    weights: PenaltyWeights
    shrunk: Mask  # the coordinates after the intercept that are not those of kept terms
    kkt_residual: Vector  # 0 in a lane that was allowed to stop early
    drift: Matrix  # like B: the way to infinity, in a lane that has no finite optimum
    ridged: bool = False  # so that a coefficient is less than one degree of freedom
    ranks: Index | None = None  # where the active coordinates may be dependent

    def among(self, lanes: Index) -> "Solution":
        return replace(
            self,
            B=self.B[:, lanes],
            weights=self.weights.of(lanes),
            kkt_residual=self.kkt_residual[lanes],
            drift=self.drift[:, lanes],
            ranks=None if self.ranks is None else self.ranks[lanes],
        )

    def shaped(self, B: Matrix) -> Array:
        return B.reshape(len(self.coordinates), self.problem.outputs, -1)

    def active(self, lane: int) -> Index:
        return np.flatnonzero(self._face[:, lane])

    def inverses(self, lanes: Index) -> list[Matrix]:
        """Of half the objective's Hessian, on each lane's active coordinates."""
        width, size = len(self.coordinates), len(self.B)
        memory.require(4 * size**2, f"The curvature of {size:,} coefficients", "Use fewer columns.")
        found = []
        for run in spans(len(lanes), size**2, 2**24):
            B = self.shaped(self.B[:, lanes[run]])
            job = partial(jobs.hessians, B)
            hessians = self.problem.total_of(job, self.coordinates, B.size // width, 8 * size)
            for lane, hessian in zip(lanes[run], hessians, strict=True):
                active = self.active(lane)
                block = hessian[np.ix_(active, active)]
                block.flat[:: len(block) + 1] += FLAT * block.diagonal().max(initial=0) + 1e-250
                found.append(_inverse(block + self.weights.hessian(self.B, lane, active)))
        return found

    def df(self, lanes: Index) -> Vector:
        """Without the intercept, or one for each kept column."""
        problem = self.problem
        shrunk = np.repeat(np.append(False, self.shrunk), problem.outputs)
        active = self._face[:, lanes] & shrunk[:, None]
        counts = np.minimum(self.shaped(active).sum(axis=1), problem.free_outputs).sum(axis=0)
        counts = counts if self.ranks is None else self.ranks[lanes]
        df = np.minimum(counts, problem.most_rank * problem.free_outputs).astype(float)
        damped = np.flatnonzero((self.weights.curved[:, lanes] & active).any(axis=0) & self.ridged)
        if len(damped) and self._is_wide:
            df[damped] = self._df_by_rows(lanes[damped])
        elif len(damped) and self.is_estimated:
            df[damped] = self._estimated_df(lanes[damped], active[:, damped])
        else:
            for place, inverse in zip(
                damped, self.inverses(lanes[damped]) if len(damped) else (), strict=True
            ):
                own = self.active(lanes[place])
                left = 1 - (self.weights.hessian(self.B, lanes[place], own) * inverse).sum(axis=1)
                df[place] = max(left[shrunk[own]].sum(), 0)
        return np.asarray(df + (problem.free_outputs - 1) * problem.kept_rank)

    def separating(self, lane: int) -> Index:
        """The terms along which a fit with no finite optimum runs off, the fastest first."""
        terms, way = self.coordinates.terms, self.shaped(self.drift[:, [lane]])
        beta = self.coordinates.slopes(way)[:, :, 0]
        speeds = np.sqrt(column_squares(beta.T)) / self.problem.coordinates(terms).scale
        order = np.argsort(-speeds, kind="stable")
        return terms[order].compress(speeds[order] > 0.1 * speeds.max(initial=0))

    def cautions(self, lane: int) -> tuple[ShrinkageWarning, ...]:
        if not len(terms := self.separating(lane)):
            return ()
        names = self.problem.design.source.schema.terms
        what = "the classes" if self.problem.loss.classes else "the zeros from the rest"
        if not self.problem.loss.additive:
            what = "the rows that fail first from the rest"
        return (
            SeparationWarning(
                f"No finite fit exists: these terms separate {what}, so their coefficients grow "
                f"without end: {listing((names[term] for term in terms), most=10)}. What is "
                "shown is where the fit stopped changing. Use ",
                Either("Ridge", "the method ridge"),
                ", with those columns penalised.",
                topic="separation",
            ),
        )

    @once
    def _face(self) -> Mask:
        return self.weights.face(self.B)

    @property
    def is_estimated(self) -> bool:
        is_long = len(self.B) > MOST_INVERTED and not self._is_wide
        return self.ridged and is_long and self.problem.design.held is not None

    @property
    def _is_wide(self) -> bool:
        """Whether a matrix of the rows' products can stand for the Hessian, and is the smaller."""
        problem, design = self.problem, self.problem.design
        rows, size = problem.margins.rows * problem.outputs, len(self.B)
        is_plain = self.weights.plain and problem.loss.additive and design.is_small
        is_quick = size <= MOST_INVERTED or rows**2 * size <= MOST_BY_ROWS
        return is_plain and rows < size and is_quick

    def df_along(self) -> Matrix:
        lanes, size = np.arange(self.B.shape[1]), len(self.B)
        work = (self.problem.margins.rows + size) * size**2 * len(lanes)
        spots = lanes
        if self.ridged and work > MOST_AT_EVERY_POINT:
            spots = np.unique(np.linspace(0, lanes[-1], SPOT_LANES).round().astype(int))
        along: Vector = np.interp(lanes, spots, self.df(spots))
        return along[:, None]

    def _df_by_rows(self, lanes: Index) -> list[float]:
        """The trace of the hat matrix, once the terms with no ridge are regressed out."""
        problem, found = self.problem, list[float]()
        rows = problem.design.held_rows(self.coordinates, problem.train, problem.scaling)
        h = rows.slopes(self.shaped(self.B[:, lanes]))[1].transpose(2, 0, 1)[..., None]
        # For each lane and row, a matrix whose square is its curvature over the outputs.
        roots = np.sqrt(h * rows.weights) * (np.eye(problem.outputs) - rows.loss.coupled * h.mT)
        columns, shrunk = rows.dense().T, np.append(False, self.shrunk).repeat(problem.outputs)
        for lane, root in zip(lanes, roots.transpose(0, 3, 1, 2), strict=True):
            terms, owners = np.divmod(active := self.active(lane), problem.outputs)
            ridge = self.weights.ridge[active, lane] * shrunk[active]
            Z = (columns[terms, :, None] * root[owners]).reshape(len(active), -1)
            free = orth(Z[ridge == 0].T)
            Z = Z[ridge > 0] / np.sqrt(ridge[ridge > 0, None])
            Z -= (Z @ free) @ free.T
            values = np.linalg.eigvalsh(Z.T @ Z if len(Z) > Z.shape[1] else Z @ Z.T).clip(0)
            unridged = np.count_nonzero(shrunk[active] & (ridge == 0))
            found.append(float(np.sum(values / (1 + values))) + unridged)
        return found

    def _estimated_df(self, lanes: Index, shrunk: Mask) -> Vector:
        """tr H(H + R)⁻¹ by Hutchinson's estimate."""
        problem, weights = self.problem, self.weights.of(lanes)
        rows = problem.design.held_rows(
            self.coordinates, problem.train, problem.scaling, problem.design.inexact_kind
        )
        curvature = Implicit(rows, rows.slopes(self.shaped(self.B[:, lanes]))[1])
        return estimated_df(
            curvature.times, curvature.diagonal(), weights, self.B[:, lanes], shrunk
        )


def _inverse(matrix: Matrix) -> Matrix:
    """By Cholesky's factor, unless a concave penalty leaves it none."""
    if len(matrix) < 50 or (factored := dpotrf(matrix.T, lower=True))[1]:
        return np.linalg.inv(matrix)
    half = dpotri(factored[0], lower=True, overwrite_c=True)[0]
    return np.asarray(half + np.tril(half, -1).T)


def absence(problem: Problem) -> tuple[ShrinkageWarning, ...]:
    if not isinstance(problem, Objective) or not problem.lacks_an_outcome:
        return ()
    classes, means = (
        problem.design.source.target.classes,
        problem.margins.mean[-problem.outputs :],
    )
    lacking = "any value above 0"
    if classes is not None:
        place = int(means.argmin()) if problem.outputs > 1 else int(means[0] == 0)
        lacking = f"the class {classes.labels[place]!r}"
    return (
        DataWarning(
            f"A training fold does not hold {lacking}, so its held-out rows are judged at a "
            "rate near 0. Merge or drop so rare an outcome, or change ",
            Argument("cv"),
            ".",
            topic="absent",
        ),
    )


def left_out(B: Array, actives: list[Index], inverses: list[Matrix], rows: Rows) -> Array:
    """η as it would about be had each row been left out: one Newton step away from the fit."""
    eta, (residual, h), Z = rows.eta(B), rows.slopes(B), rows.dense()
    outputs = B.shape[1]
    for lane, (active, inverse) in enumerate(zip(actives, inverses, strict=True)):
        along, owner = Z[:, active // outputs], active % outputs
        reach = np.empty((len(Z), outputs, outputs))
        for output in range(outputs):
            own = owner == output
            reach[:, output] = ((along[:, own] @ inverse[own]) * along) @ (
                owner[:, None] == np.arange(outputs)
            )
        if rows.loss.coupled:  # what is common to the classes changes nothing, and is huge
            reach -= reach.mean(axis=1, keepdims=True)
            reach -= reach.mean(axis=2, keepdims=True)
        slack = (1 + 1e-12) * np.eye(outputs) - rows.pairs(h[:, :, lane]) @ reach
        eta[:, :, lane] -= (reach @ np.linalg.solve(slack, residual[:, :, lane, None]))[:, :, 0]
    return eta


def expected(B: Array, rows: Rows) -> tuple[Any, ...]:
    """For one lane: half the expected Hessian, and Pearson's statistic."""
    h, pearson = rows.expected(B)
    return rows.hessian(h), pearson
