"""Ridge from products with G alone, for data too large to decompose, or that needs few of them."""

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.design.problems.base import Problem
from shrinkage.errors import OptimalityWarning
from shrinkage.messages import Argument
from shrinkage.model.parts.coefficients import Listed
from shrinkage.runtime.threads import checkpoint, parallel_map
from shrinkage.solvers.conjugate import Product
from shrinkage.solvers.fits import Fits

TOLERANCE = 1e-15  # of the running residual, which goes on falling after the true one has stopped
MOST_STEPS = 20_000
PROBES = 8


def by_products(problem: Problem, lams: Vector, most_steps: float = np.inf) -> Fits | None:
    """None, as soon as it is plain, if a response would need more steps than that."""
    solved = []
    for cross in problem.cross.T:
        solved.append(shifted_solve(problem.times, cross, lams, TOLERANCE, most_steps))
        if most_steps < np.inf and solved[-1][1] > 1e3 * TOLERANCE:
            return None
    everything = np.arange(len(problem.cross))
    path = Listed((everything,) * len(solved), tuple(theta.T for theta, _ in solved))
    cautions: tuple[OptimalityWarning, ...] = ()
    if (residual := max(residual for _, residual in solved)) > 1e-9:
        missed = f"Ridge's equations hold only to {residual:.0e}, not 1e-9. Use a larger "
        cautions = (OptimalityWarning(missed, Argument("lam"), ".", topic="optimality"),)

    def df() -> Matrix:
        return estimated_df(problem.times, len(everything), lams)[:, None]

    return Fits(path, df, lams=lams[:, None], cautions=cautions, exact_df=False)


def shifted_solve(
    times: Product, right: Vector, lams: Vector, tolerance: float, most_steps: float = np.inf
) -> tuple[Matrix, float]:
    """Solve (G + λI)θ = right for every λ, largest first, and give the worst relative residual.

    Conjugate gradients run on the smallest λ. The other systems share its Krylov space, and
    their residuals are multiples ζ of its own, so they need no products (Jegerlehner, 1996).
    """
    solutions, size = np.zeros((len(lams), len(right))), float(np.linalg.norm(right))
    first = int(np.count_nonzero(np.isinf(lams)))  # those before it are finished
    if first == len(lams) or not size:
        return solutions, 0.0
    residual, directions = right.copy(), np.tile(right, (len(lams), 1))
    zeta, zeta_before = np.ones((2, len(lams)))
    squares, step_before, turn = size**2, 1.0, 0.0
    for steps in range(MOST_STEPS):
        checkpoint()
        product = times(directions[-1][:, None])[:, 0] + lams[-1] * directions[-1]
        step = squares / (directions[-1] @ product)
        residual -= step * product
        now, before, shifts = zeta[first:], zeta_before[first:], lams[first:] - lams[-1]
        change = 1 / (1 + step * shifts + step * turn / step_before * (1 - now / before))
        before_squares, squares, step_before = squares, float(residual @ residual), step
        turn = squares / before_squares
        zeta_before[first:] = now
        zeta[first:] *= change
        for place, ratio in enumerate(change, first):
            solutions[place] += step * ratio * directions[place]
            directions[place] *= turn * ratio**2
            directions[place] += zeta[place] * residual
        first += int(np.count_nonzero(zeta[first:] * squares**0.5 <= tolerance * size))
        too_slow = most_steps < np.inf and squares**0.5 > 30 * size * tolerance ** (
            steps / most_steps
        )
        if first == len(lams) or too_slow:
            break
    last = solutions[-1]
    missed = right - times(last[:, None])[:, 0] - lams[-1] * last
    return solutions, float(np.linalg.norm(missed)) / size


def estimated_df(times: Product, width: int, lams: Vector) -> Vector:
    """tr G(G + λI)⁻¹ by Hutchinson's estimate, whose standard error is at most √(df/4)."""
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (PROBES, width))

    def trace(z: Vector) -> Vector:
        return shifted_solve(times, times(z[:, None])[:, 0], lams, 1e-5)[0] @ z

    traces = parallel_map(trace, list(probes), 1000 * width)
    return np.mean(traces, axis=0)  # type: ignore[no-any-return]
