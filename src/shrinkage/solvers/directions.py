"""Partial least squares' directions, by the kernel algorithm of Dayal and MacGregor (1997)."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.design.problems.row_basis import RowBasis
from shrinkage.design.problems.rows import RowProblem
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.model.parts.coefficients import Truncated
from shrinkage.runtime.jit import helper, kernel
from shrinkage.runtime.threads import checkpoint


@dataclass(frozen=True, eq=False)
class Directions:
    """One row a component. A fold's may be in the coordinates of its spectrum."""

    rotation: Matrix  # r, which gives the scores t = Zr
    loadings: Matrix  # Zᵀt/tᵀt
    slopes: Matrix  # Yᵀt/tᵀt
    squares: Vector  # tᵀt
    spectrum: Spectrum | None

    def path(self, counts: Index) -> Truncated:
        if self.spectrum is None:
            return Truncated(
                np.arange(self.rotation.shape[1]), self.rotation.T, self.slopes, counts
            )
        basis, turn = self.spectrum.basis, self.rotation.T
        turned = basis.mixed(turn) if isinstance(basis, RowBasis) else basis @ turn
        return Truncated(self.spectrum.support, turned, self.slopes, counts)


def pls_directions(problem: Problem, count: int) -> Directions:
    """Each direction has the most covariance with what is left of Y, and uncorrelated scores."""
    spectrum = problem.spectrum() if _is_quicker_by_spectrum(problem, count) else None
    cross = (spectrum or problem).cross.copy()
    diagonal = spectrum.values if spectrum else problem.diagonal
    count = min(count, problem.most_rank, len(cross))
    rotation, loadings = np.zeros((2, count, len(cross)))
    slopes, squares = np.zeros((count, cross.shape[1])), np.zeros(count)
    rounding = 1e-14 * np.sqrt(np.outer(diagonal, problem.total))
    made = 0
    if _is_worth_compiling(problem):
        terms = problem.live if len(problem.live) == len(cross) else np.arange(len(cross))
        gram = problem.block(terms, terms)
        made = _sound_steps(gram, cross[:, 0], rounding[:, 0], rotation, loadings, slopes, squares)
    while made < count and (np.abs(cross) > rounding).any():
        checkpoint()
        r = _dominant(cross)
        for _ in range(2):  # once leaves too much of the earlier directions when they cancel
            r -= (loadings[:made] @ r) @ rotation[:made]
        product = diagonal * r if spectrum else problem.times(r[:, None])[:, 0]
        tt, r_squared = r @ product, r * r
        weak = tt * MOST_CONDITION < r_squared @ diagonal
        if weak and problem.precise() is not problem:
            return pls_directions(problem.precise(), count)
        if weak and tt <= r_squared @ problem.noise**2 + 1e-24 * (r_squared @ problem.diagonal):
            break
        if weak:  # the running update below has by now lost the digits that this step needs
            theta = rotation[:made].T @ slopes[:made]
            cross = problem.gradient(np.arange(len(r)), theta, np.arange(cross.shape[1]))
        rotation[made], loadings[made], slopes[made], squares[made] = (
            r,
            product / tt,
            r @ cross / tt,
            tt,
        )
        cross -= product[:, None] * slopes[made]
        made += 1
    return Directions(rotation[:made], loadings[:made], slopes[:made], squares[:made], spectrum)


def _is_worth_compiling(problem: Problem) -> bool:
    """With fewer terms the steps take no time, and with more the products hide the Python."""
    middling = 250 < problem.margins.width <= 1000
    return middling and not problem.forming_cost and len(problem.total) == 1


@kernel
def _sound_steps(
    gram: Matrix,
    cross: Vector,
    rounding: Vector,
    rotation: Matrix,
    loadings: Matrix,
    slopes: Matrix,
    squares: Vector,
) -> int:
    """The same loop for one response, as far as its first weak step, and free of the GIL."""
    width = len(cross)
    for made in range(len(squares)):
        r, loading, size, left = rotation[made], loadings[made], np.sqrt(_dot(cross, cross)), False
        for j in range(width):
            r[j], left = cross[j] / size, left or abs(cross[j]) > rounding[j]
        for turn in range(2 * made):
            along, earlier = _dot(loadings[turn % made], r), rotation[turn % made]
            for j in range(width):
                r[j] -= along * earlier[j]
        unmixed = 0.0
        for j in range(width):
            loading[j] = _dot(gram[j], r)
            unmixed += r[j] ** 2 * gram[j, j]
        tt = _dot(r, loading)
        if not left or tt * MOST_CONDITION < unmixed:
            return made
        slope = _dot(r, cross) / tt
        slopes[made, 0], squares[made] = slope, tt
        for j in range(width):
            cross[j] -= loading[j] * slope
            loading[j] /= tt
    return len(squares)


@helper
def _dot(x: Vector, y: Vector) -> float:
    total = 0.0
    for j in range(len(x)):
        total += x[j] * y[j]
    return total


def _is_quicker_by_spectrum(problem: Problem, count: int) -> bool:
    """In whose coordinates G is diagonal. Only a fold gains: its directions are never shown."""
    if not isinstance(problem, RowProblem) or problem.share == 1:  # a borrowed one has another y
        return False
    if len(problem.live) < 2 * problem.margins.rows:
        return problem.has_sharp_spectrum
    return problem.has_spectrum or problem.spectrum_cost < count * problem.product_cost


def _dominant(cross: Matrix) -> Vector:
    """The first left singular vector."""
    if cross.shape[1] == 1:
        vector = cross[:, 0]
    elif cross.shape[1] < len(cross):
        mix = np.linalg.eigh(cross.T @ cross)[1][:, -1]
        vector = cross @ (mix * np.sign(mix[np.abs(mix).argmax()]))
    else:
        mix = np.linalg.eigh(cross @ cross.T)[1][:, -1] @ cross
        vector = cross @ (mix * np.sign(mix[np.abs(mix).argmax()]))
    return vector / np.sqrt(vector @ vector)  # type: ignore[no-any-return]
