"""What a solver gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Matrix, Vector
from shrinkage.errors import OptimalityWarning, ShrinkageWarning
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.model.parts.lazy import Lazy
from shrinkage.solvers.solution import Solution, absence

KKT_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Fits:
    """One fit for each point of a grid. Most training sets need only the coefficients."""

    coefficients: Coefficients
    df: Callable[[], Array]  # (points, 1 or responses), without the kept columns
    rss: Callable[[], Matrix] | None = None  # where there is a quicker way than from the rows
    lams: Matrix | None = None  # (points, 1 or responses)
    cautions: tuple[ShrinkageWarning, ...] = ()
    extra: object = None  # for the method's own `describe`
    exact_df: bool = True
    singular_values: Lazy[Vector] | None = None  # of Z, from a solver that had no need of them
    solution: Solution | None = None  # from Newton's method

    @classmethod
    def of(cls, solution: Solution, lams: Matrix | None = None, extra: object = None) -> "Fits":
        problem, worst = solution.problem, int(solution.kkt_residual.argmax())
        lam = None if lams is None else lams[worst, 0] / problem.share
        return cls(
            problem.path(solution.coordinates, solution.shaped(solution.B)),
            solution.df_along,
            lams=lams,
            cautions=(*unless_optimal(solution.kkt_residual[worst], lam), *absence(problem)),
            extra=extra,
            exact_df=not solution.is_estimated,
            solution=solution,
        )

    @property
    def failed(self) -> Mask:
        """The points where the solver overflowed, and so left no fit."""
        if self.solution is None:
            return np.zeros(self.coefficients.shape[1], bool)
        failed: Mask = ~np.isfinite(self.solution.kkt_residual + self.solution.B.sum(axis=0))
        return failed

    def among(self, points: Index) -> "Fits":
        """Some points of a path by Newton's method, with only their own cautions."""
        assert self.solution is not None
        lams = None if self.lams is None else self.lams[points]
        return self.of(self.solution.among(points), lams, self.extra)


def unless_optimal(kkt_residual: float, lam: float | None = None) -> tuple[OptimalityWarning, ...]:
    """`kkt_residual` is the worst failure of the optimality conditions, as a share of λ_max."""
    if kkt_residual <= KKT_TOLERANCE:
        return ()
    fit = "A fit" if lam is None else f"The fit at λ = {lam:.4g}"
    missed = (
        f"{fit} misses its optimality conditions by {kkt_residual:.1e} of the largest penalty, "
        f"where {KKT_TOLERANCE:.0e} is promised. Drop nearly dependent columns, or use a larger "
        "penalty."
    )
    return (OptimalityWarning(missed, topic="optimality"),)
