"""The columns that a search chooses among, and the fits that it finds."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, column_squares
from shrinkage.design.problems import costs
from shrinkage.design.problems.base import Problem, Root
from shrinkage.design.problems.decompose import without_dependence
from shrinkage.design.problems.factored import quick_root
from shrinkage.design.problems.rows import RowProblem
from shrinkage.model.parts.coefficients import Listed
from shrinkage.runtime import memory
from shrinkage.runtime.once import once
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.subsets.block_factors import DoubtError
from shrinkage.solvers.subsets.blockwise import Blockwise
from shrinkage.solvers.subsets.elimination import Elimination
from shrinkage.solvers.subsets.screened import Screened
from shrinkage.solvers.subsets.sparse_steps import SparseSteps

Stepper = Elimination | Screened | SparseSteps
Entered = Stepper | Blockwise
Result = TypeVar("Result")

DAMPING = 1e-10


@dataclass(frozen=True, eq=False)
class Selection:
    """One response's least-squares fits, one for each point of the grid."""

    columns: Index  # of the root
    theta: Matrix  # (columns, points)
    sizes: Index
    ranks: Index
    rss: Vector


class Candidates:
    """A problem's root, with its columns in the groups that enter or leave whole."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        owners = problem.scaling.owners[problem.live]
        self.starts = np.append(np.flatnonzero(np.diff(owners, prepend=-1)), len(owners))
        self.count = len(self.starts) - 1
        self.responses = range(len(problem.total))

    @once
    def root(self) -> Root:
        return quick_root(self.problem)

    def columns_of(self, groups: list[int]) -> Index:
        return np.concatenate([np.arange(*self.starts[group : group + 2]) for group in groups])

    def root_of(self, columns: Index) -> Root:
        """Some of the root's columns, without making the rest where that can be helped."""
        terms = self.problem.live[columns]
        if isinstance(self.problem, RowProblem) and "root" not in vars(self):
            return self.problem.root(terms)
        root = self.root
        return replace(root, support=terms, A=root.A[:, columns], noise=root.noise[columns])

    def stepped(self, response: int, steps: int, take: Callable[[Stepper], Result]) -> Result:
        """What `take` makes of the way that would go so many steps forward at least cost."""
        problem = self.problem
        if not isinstance(problem, RowProblem) or "root" in vars(self):
            return take(self.elimination(response))
        rows, terms = len(problem.row_space()[1]), len(problem.live)
        widths = np.diff(self.starts)
        measured = 1 + widths[widths > 1].sum()
        step = problem.product_cost / 2 + 20 * costs.CALL
        step += rows * (steps * (8 * costs.STREAMED + 4 * measured) + 100 * measured)
        height = terms if rows > 2 * terms else rows
        rooting = rows * terms * (8 * costs.STREAMED + 10 * terms * (height < rows))
        eliminating = rooting + steps * 5.0 * costs.STREAMED * height * terms
        eliminating = eliminating if memory.fits(9 * rows * terms) else np.inf
        rank, entries = min(steps + measured, terms), problem.sparse_entries
        remainder = costs.STREAMED * (rank**2 / 4 + 4 * rows)
        remainder += 2 * costs.SCATTERED * entries * rank / max(terms, 1)
        sparse_step = problem.product_cost / 2 + measured * remainder
        if steps * sparse_step < min(steps * step, eliminating) and memory.fits(6 * entries):
            with suppress(DoubtError):
                return take(SparseSteps(problem, response, self.starts))
        if steps * step < eliminating:
            return take(Screened(problem, response, self.starts))
        return take(self.elimination(response))

    def leftover(self, entered: Entered, response: int) -> float:
        """The part of the RSS that `entered` does not see."""
        if not isinstance(entered, Elimination):
            return entered.leftover
        return float(self.root.leftover[response])

    def elimination(self, response: int) -> Elimination:
        return Elimination(self.root.A, self.root.b[:, response], self.starts, self.root.noise)

    def nested(self, entered: Entered, response: int, sizes: Index) -> Selection:
        """The fits after these numbers of entries."""
        columns, theta = entered.fits()
        sizes = np.minimum(sizes, len(entered.order))
        rss = np.array(entered.rss)[sizes] + self.leftover(entered, response)
        return Selection(columns, theta[:, sizes], sizes, np.array(entered.ranks)[sizes], rss)

    @once
    def square(self) -> tuple[Matrix, Matrix, bool]:
        return square_of(self.root)

    def fits(self, selections: list[Selection]) -> Fits:
        orders = [np.argsort(each.columns) for each in selections]
        pairs = list(zip(selections, orders, strict=True))
        path = Listed(
            tuple(self.problem.live[each.columns[order]] for each, order in pairs),
            tuple(each.theta[order] for each, order in pairs),
        )
        ranks, rss, sizes = (
            np.column_stack([getattr(each, name) for each in selections])
            for name in ("ranks", "rss", "sizes")
        )
        return Fits(path, lambda: ranks, lambda: rss, extra=sizes)


def square_of(root: Root) -> tuple[Matrix, Matrix, bool]:
    """An invertible triangle R, the b that goes with it, and whether it had to be damped.

    Dependent columns get a ridge too slight to change which subset is best.
    """
    A, b = root.A, root.b
    damped = len(without_dependence(root)[1]) < A.shape[1]
    if damped:
        A = np.vstack([A, np.diag(DAMPING * np.sqrt(column_squares(A)))])
        b = np.vstack([b, np.zeros((A.shape[1], b.shape[1]))])
    Q, R = np.linalg.qr(A)
    return R, Q.T @ b, damped
