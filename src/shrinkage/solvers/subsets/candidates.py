"""The columns that a search chooses among, and the fits that it finds."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, column_squares
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.decompose import without_dependence
from shrinkage.model.coefficients import Listed
from shrinkage.runtime.once import once
from shrinkage.solvers.fits import Fits
from shrinkage.solvers.subsets.elimination import Elimination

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
        self.problem, self.root = problem, problem.root()
        owners = problem.scaling.owners[self.root.support]
        self.starts = np.append(np.flatnonzero(np.diff(owners, prepend=-1)), len(owners))
        self.count = len(self.starts) - 1
        self.responses = range(self.root.b.shape[1])

    def elimination(self, response: int) -> Elimination:
        return Elimination(self.root.A, self.root.b[:, response], self.starts, self.root.noise)

    def nested(self, entered: Elimination, response: int, sizes: Index) -> Selection:
        """The fits after these numbers of entries."""
        columns, theta = entered.fits()
        sizes = np.minimum(sizes, len(entered.order))
        rss = np.array(entered.rss)[sizes] + self.root.leftover[response]
        return Selection(columns, theta[:, sizes], sizes, np.array(entered.ranks)[sizes], rss)

    @once
    def square(self) -> tuple[Matrix, Matrix, bool]:
        """An invertible triangle R, the b that goes with it, and whether it had to be damped.

        Dependent columns get a ridge too slight to change which subset is best.
        """
        A, b = self.root.A, self.root.b
        damped = len(without_dependence(self.root)[1]) < A.shape[1]
        if damped:
            A = np.vstack([A, np.diag(DAMPING * np.sqrt(column_squares(A)))])
            b = np.vstack([b, np.zeros((A.shape[1], b.shape[1]))])
        Q, R = np.linalg.qr(A)
        return R, Q.T @ b, damped

    def fits(self, selections: list[Selection]) -> Fits:
        orders = [np.argsort(each.columns) for each in selections]
        pairs = list(zip(selections, orders, strict=True))
        path = Listed(
            tuple(self.root.support[each.columns[order]] for each, order in pairs),
            tuple(each.theta[order] for each, order in pairs),
        )
        ranks, rss, sizes = (
            np.column_stack([getattr(each, name) for each in selections])
            for name in ("ranks", "rss", "sizes")
        )
        return Fits(path, lambda: ranks, lambda: rss, extra=sizes)
