"""A penalised loss on several training sets, in the coordinates that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector, ratio
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.design.routes.swept import SweptDesign
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.penalties.base import LARGEST, Penalty
from shrinkage.penalties.weights import PenaltyWeights
from shrinkage.runtime.once import once
from shrinkage.solvers.paths.fit import Fit
from shrinkage.solvers.paths.oracles.base import Oracle
from shrinkage.solvers.paths.oracles.rows import ByRows
from shrinkage.solvers.paths.ties import Ties

NEARLY_ALL = 0.8  # of the terms: to work on the rest too costs less than a copy of these
INTERPOLATING = 0.75  # active terms a row
FAINT = 3e-3  # a ridge, as a share of a column's squares
SLIGHT, DEAR = 20_000, 300_000  # entries


@dataclass(frozen=True, eq=False)
class Task:
    """Its λ are those of all the rows: each training set's is its share of that."""

    problems: Sequence[Problem]
    penalty: Penalty  # the first set's
    oracle: Oracle
    weights: PenaltyWeights  # at λ = 1, with a lane for each set
    to_theta: Matrix  # (terms, sets)
    null: Fit  # in one lane, with only the terms that are not shrunk
    tops: Vector  # for each set, about the λ at which the first term enters
    scale: Matrix  # (coordinates × outputs, 1): what a KKT residual is measured against
    design: SweptDesign | None = None  # unless it works from summaries
    responses: Index = field(default_factory=lambda: np.zeros(1, int))  # under squared error

    @property
    def coordinates(self) -> Coordinates:
        return self.oracle.coordinates

    @property
    def quadratic(self) -> bool:
        return not isinstance(self.problems[0], Objective)

    @property
    def is_stepped(self) -> bool:
        """Whether each fit on the way is made exactly."""
        return self.penalty.concave and not self.quadratic

    @property
    def is_slight(self) -> bool:
        """Whether exact fits cost little more than inexact ones."""
        if self.design is None:
            return not self.oracle.screens
        return self.design.entries * self.weights.outputs <= SLIGHT and not self.oracle.rereads

    @property
    def is_dear(self) -> bool:
        """Whether a step of Newton's costs far more than the Python around it."""
        is_full = (
            isinstance(self.oracle, ByRows) and not self.oracle.screens
        )  # each cycle sweeps it
        return self.design is not None and self.design.entries * (10 if is_full else 1) > DEAR

    @property
    def is_wide(self) -> bool:
        return 2 * len(self.coordinates) > self.problems[0].margins.rows

    @property
    def is_spanned(self) -> bool:
        """Whether it is a lasso or an elastic net on spectra, where a descent falls far behind."""
        return self.oracle.is_spanned and self.weights.plain

    @property
    def may_lag(self) -> bool:
        """Whether the end of an inexact path may be off, which an unbounded loss magnifies."""
        if self.design is None or self.design.loss.classes or self.penalty.concave:
            return False
        return (self.is_wide and not self.quadratic) or (
            self.weights.norms is not None and self.design.is_small
        )

    def suits_pivots(self, fit: Fit) -> bool:
        """Whether a lasso under squared error is better solved with no descent, near this fit.

        So it is for one training set, whose path is to be exact. And a descent crawls once a fit
        all but passes through every row, where what it leaves is large beside the risk.
        """
        if not self.is_lasso_of_squares or len(self.problems) == 1:
            return self.is_lasso_of_squares
        active = int(np.count_nonzero(fit.B, axis=0).max())
        return active > INTERPOLATING * self.problems[-1].free_rows

    @once
    def is_lasso_of_squares(self) -> bool:
        """Or an elastic net that is all but one, on rows that are few enough for a factor."""
        problem = self.problems[0]
        if not (self.quadratic and self.penalty.plain and self.penalty.selects) or problem.large:
            return False
        return bool(self.penalty.ridge(np.zeros(1))[0] <= FAINT * problem.diagonal.mean())

    @property
    def always(self) -> Index:
        """The coordinates that a fit keeps, though they be 0."""
        return self.null.chosen if self.oracle.screens else self.oracle.chosen

    @once
    def peaks(self) -> Vector:
        """The most that a step of 1 in each coordinate moves any row's η."""
        assert self.design is not None
        own = self.coordinates
        least, most = self.design.ranges[:, own.terms] - own.centre
        return np.append(0, np.maximum(-least, most) * own.scale / own.unit)

    @once
    def shares(self) -> Vector:
        return np.array([problem.share for problem in self.problems])

    def flat(self, chosen: Index) -> Index:
        outputs = self.weights.outputs
        return chosen if outputs == 1 else np.ravel(chosen[:, None] * outputs + np.arange(outputs))

    def unit_weights(self, chosen: Index, sets: Index | None = None) -> PenaltyWeights:
        weights = self.weights
        if len(chosen) < len(self.coordinates):
            weights = weights.among(self.flat(chosen), weights.outputs)
        return weights if sets is None or self._is_every(sets) else weights.of(sets)

    def _is_every(self, sets: Index) -> bool:
        return np.array_equal(sets, np.arange(len(self.problems)))

    def multipliers(self, lams: Vector, sets: Index) -> tuple[Vector, Vector, Mask]:
        """Of the weights and of their ridge; and the lanes in which no term may enter."""
        tops = np.where(self.shares[sets] == 1, self.tops[sets], np.inf)
        emptied, lams = self.penalty.emptied(lams, tops), np.minimum(lams, LARGEST)
        if self.is_lasso_of_squares:  # of the many fits with no penalty, the path's own limit
            lams = np.maximum(lams, 1e-14 * self.tops[sets])
        return lams, np.ones_like(lams) if self.penalty.selects else lams, emptied

    def weights_at(self, chosen: Index, sets: Index, lams: Vector) -> PenaltyWeights:
        return self.unit_weights(chosen, sets).scaled(*self.multipliers(lams, sets))

    def ties(self, chosen: Index) -> Ties:
        is_known = len(chosen) == len(self.coordinates) or not self._all_ties.levels
        return self._all_ties if is_known else self._ties(chosen)

    @once
    def _all_ties(self) -> Ties:
        return self._ties(self._every)

    def _ties(self, chosen: Index) -> Ties:
        problem = self.problems[0]
        if self.design is None or not problem.scaling.intercept:
            return Ties()
        unit = self.coordinates.unit * self.design.loss.additive
        return Ties.among(self.coordinates.among(chosen[1:] - 1), self.design.source.schema, unit)

    def candidates(self, gradient: Matrix, sets: Index, lams: Vector, inside: Index) -> Index:
        """The coordinates, of those not `inside`, that might leave 0 at these λ in some lane."""
        weights, own = self.weights, lams.clip(1e-100, LARGEST)
        every = slice(None) if self._is_every(sets) else sets
        own = own[0] if own.min() == own.max() else own  # NumPy is slow to broadcast so few
        if weights.lower is not None:
            gradient = gradient * ((gradient > 0) | (weights.lower[:, every] < 0))
        with np.errstate(invalid="ignore", over="ignore"):
            if weights.norms is None:
                entering = np.abs(gradient) > weights.l1[:, every] * own
            else:
                if self._has_sizes:
                    gradient = np.maximum(np.abs(gradient) - weights.l1[:, every] * own, 0)
                shares = gradient * self._per_norm[:, every]
                entering = weights.block_sums(np.square(shares, out=shares)) > own**2
                entering = entering.any(axis=1, keepdims=True)[weights.blocks]
        found = np.zeros(len(self.coordinates), bool)
        found[np.flatnonzero(entering) // (weights.outputs * entering.shape[1])] = True
        found[inside] = False
        return np.flatnonzero(found)

    def entry_lams(self, gradient: Matrix, sets: Index, count: int) -> Vector:
        """In each lane of a lasso, the λ that so many of these gradients pass."""
        weights = self.weights
        sizes = np.abs(gradient) if weights.lower is None else gradient
        if 2 * count > len(sizes):
            return np.zeros(len(sets))
        lams = np.multiply(sizes.T, self._per_l1[sets], order="C")
        lams.partition(-count)
        return lams[:, -count]

    @once
    def _per_l1(self) -> Matrix:
        return np.ascontiguousarray(ratio(1.0, self.weights.l1).T)

    def with_blocks(self, wanted: Mask) -> Mask:
        if (owners := self.oracle.owners) is None:
            return wanted
        return np.asarray(np.bincount(owners, wanted)[owners] > 0)

    def working_set(self, *parts: Index) -> Index:
        """These coordinates, with their blocks and all that are not shrunk."""
        if not self.oracle.screens:
            return self.oracle.chosen
        wanted = self._unshrunk.copy()
        for part in parts:
            wanted[part] = True
        chosen = np.flatnonzero(self.with_blocks(wanted))
        return chosen if len(chosen) < NEARLY_ALL * len(wanted) else self._every

    @once
    def _every(self) -> Index:
        return np.arange(len(self.coordinates))

    @once
    def _unshrunk(self) -> Mask:
        weights = self.weights
        free = weights.l1 + (0 if weights.norms is None else weights.norms) == 0
        return np.append(True, free.reshape(len(self.coordinates), -1)[1:].any(axis=1))

    @once
    def _per_norm(self) -> Matrix:
        assert self.weights.norms is not None
        return ratio(1.0, self.weights.norms, 1e100) * ~self.weights.barred

    @once
    def _has_sizes(self) -> bool:
        """Whether a block's penalty has a part on each of its members too."""
        return bool(self.weights.l1[~self.weights.barred].any())
