"""Minimises deviance/φ + Σθ²/v by Newton's steps, in turn with the evidence's steps on each v.

The Hessian is never formed. Conjugate gradients solve with it, and its diagonal, which the bases
make nearly all of each table's own block, is both their preconditioner and what the evidence
is worked out from.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector, ratio
from shrinkage.design.tables.stacks import Stack
from shrinkage.solvers.additive.evidence import Evidence, variances
from shrinkage.solvers.additive.outcome import Outcome
from shrinkage.solvers.conjugate import solved

PRODUCTS = 6  # with the Hessian, in one Newton step
SETTLED = 0.2  # of the gradient's length, in posterior standard deviations
EXACT = 1e-14  # of the first dispersion: a fit that is closer is taken to be no closer


@dataclass(eq=False)
class Block:
    """A stack of tables, and what has been learnt of them."""

    stack: Stack
    theta: Array
    sizes: Matrix  # of each part of each table's prior
    evidence: Evidence  # as of the last step

    @classmethod
    def of(cls, stack: Stack, outputs: int) -> Self:
        tables, parts, directions = stack.parts.shape
        zeros = np.zeros((outputs, tables, directions))
        return cls(stack, zeros, np.zeros((tables, parts)), Evidence(stack.parts, zeros, zeros))

    @property
    def is_pairs(self) -> bool:
        return len(self.stack.members[0]) == 2

    @property
    def prior(self) -> Matrix:
        return variances(self.stack.parts, self.sizes)

    @property
    def posterior(self) -> Array:
        """Each direction's variance, were it uncorrelated with the rest."""
        return np.asarray((prior := self.prior) / (1 + self.evidence.information * prior))

    @property
    def df(self) -> Vector:
        return np.asarray((self.evidence.information * self.posterior).sum(axis=(0, 2)))

    @property
    def strengths(self) -> Vector:
        """About the deviance that each table removes."""
        return np.asarray((self.theta**2 * self.evidence.information).sum(axis=(0, 2)))

    @property
    def tables(self) -> Array:
        return self.stack.tables(self.theta)

    def carry(self, table: int, other: "Block", its: int) -> None:
        """Start from another block's table, of the same axes but perhaps other padding."""
        self.sizes[table] = other.sizes[its]
        own, theirs = (
            x.theta.reshape(*x.theta.shape[:2], *x.stack.directions) for x in (self, other)
        )
        height, width = np.minimum(own.shape[2:], theirs.shape[2:])
        own[:, table, :height, :width] = theirs[:, its, :height, :width]


class Smoother:
    def __init__(self, outcome: Outcome) -> None:
        self._estimates = not outcome.loss.is_settled
        if self._estimates:
            outcome = outcome.settled(outcome.start())
        self.outcome, self.eta, self.blocks = outcome, outcome.null(), list[Block]()
        self.intercept = self.eta[:, 0] - outcome.offset[0]
        self.dispersion, self.df = 0.0, 0.0
        self._least_dispersion = 0.0
        self._unsure = 0.0  # the variance of a typical row's η, had that row been left out

    def use(self, blocks: list[Block]) -> None:
        self.blocks, self.eta = blocks, self.intercept[:, None] + self.outcome.offset
        for block in blocks:
            block.stack.add(block.tables, self.eta)

    def slopes(self) -> tuple[Matrix, Matrix, Matrix]:
        """Each row's residual, curvature and information, all over the dispersion.

        A row tells a direction less than its curvature would, since the other directions are unsure
        too. Without that correction, which is Onsager's, thousands of faint ones are shrunk away.
        """
        residual, curvature = self.outcome.slopes(self.eta)
        diagonal = self.outcome.diagonal(curvature)
        found = self.outcome.dispersion(residual, diagonal, self.df)
        self._least_dispersion = self._least_dispersion or EXACT * found or 1.0
        self.dispersion = scale = max(found, self._least_dispersion)
        return residual / scale, curvature / scale, diagonal / (scale + diagonal * self._unsure)

    def improve(self, rounds: int, learn: bool = True, products: int = PRODUCTS) -> None:
        rows = int(np.count_nonzero(self.outcome.weights)) * len(self.eta)
        for _ in range(rounds):
            if self._estimates and learn:
                self.outcome = self.outcome.settled(self.eta)
            residual, curvature, information = self.slopes()
            gradients = self._back(residual)
            for block, gradient in zip(self.blocks, gradients[1:], strict=True):
                stack = block.stack
                own = stack.along(stack.summed(information), squared=True)
                block.evidence = Evidence(stack.parts, gradient + own * block.theta, own)
                if learn:
                    block.sizes = block.evidence.updated(block.sizes, block.is_pairs, rows)
            self.df = sum(float(block.df.sum()) for block in self.blocks)
            diagonal = self.outcome.diagonal(curvature)
            for _ in range(3):
                total = (diagonal / (1 + diagonal * self._unsure)).sum()
                self._unsure = float(ratio(min(self.df, 0.8 * rows), total))
            self._step(_flat(gradients), curvature, diagonal.sum(axis=1), products)

    def _back(self, values: Matrix) -> list[Array]:
        stacks = (block.stack for block in self.blocks)
        return [values.sum(axis=1), *(stack.along(stack.summed(values)) for stack in stacks)]

    def _parted(self, flat: Vector) -> list[Array]:
        shapes = [self.intercept, *(block.theta for block in self.blocks)]
        runs = np.split(flat, np.cumsum([each.size for each in shapes[:-1]]))
        return [run.reshape(each.shape) for run, each in zip(runs, shapes, strict=True)]

    def _forward(self, flat: Vector) -> Matrix:
        intercept, *thetas = self._parted(flat)
        eta = np.repeat(intercept[:, None], self.eta.shape[1], axis=1)
        for block, theta in zip(self.blocks, thetas, strict=True):
            block.stack.add(block.stack.tables(theta), eta)
        return eta

    def _step(self, gradient: Vector, curvature: Matrix, totals: Vector, products: int) -> None:
        """In units of each direction's posterior deviation, where the Hessian's diagonal is 1."""
        outcome, blocks = self.outcome, self.blocks
        theta = _flat([self.intercept, *(block.theta for block in blocks)])
        priors = (np.broadcast_to(block.prior, block.theta.shape) for block in blocks)
        precision = ratio(1, _flat([0 * totals, *priors]))
        level = ratio(outcome.loss.additive, totals)
        scale = np.sqrt(_flat([level, *(block.posterior for block in blocks)]))

        def times(way: Vector) -> Vector:
            curved = outcome.times(curvature, self._forward(way := way * scale))
            return np.asarray(scale * (_flat(self._back(curved)) + precision * way))

        def objective(share: float) -> float:
            moved = theta + share * step
            loss = outcome.deviance(self.eta + share * change)
            return loss / self.dispersion + float(moved @ (precision * moved))

        right = scale * (gradient - precision * theta)
        accuracy = SETTLED / max(float(np.linalg.norm(right)), 1e-300)
        step = scale * solved(times, np.asarray, right, accuracy, products)[0]
        change = self._forward(step)
        before = objective(0)
        share = next((x for x in 0.5 ** np.arange(20) if objective(x) <= before), 0)
        self.eta += share * change
        self.intercept, *thetas = self._parted(theta + share * step)
        for block, own in zip(blocks, thetas, strict=True):
            block.theta = own


def _flat(parts: list[Array]) -> Vector:
    return np.concatenate([each.ravel() for each in parts])
