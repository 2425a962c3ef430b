"""A prior variance for each block of terms, under which the data are likeliest.

With y = Aθ + noise and γ = τ²/σ² for each block, y has variance σ²(I + AΓAᵀ).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array

from shrinkage.arrays import Index, Matrix, Vector, column_squares, ratio
from shrinkage.design.problems.base import Root
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import checkpoint

MOST_STEPS = 1000
MOST_BY_NEWTON = 300  # blocks
SETTLED = 1e-9  # degrees of freedom: the slope of the log evidence in log γ
FAINT = 0.05  # degrees of freedom: a block with fewer may be dropped outright
EXACT = 1e10  # γ times a column's squares: a block that fits y exactly stops here


@dataclass(frozen=True, eq=False)
class Candidate:
    """The evidence at one γ for each block."""

    root: Root
    blocks: Index  # of each of the root's columns, numbered from 0 with none missing
    rows: int
    given_sigma2: float  # NaN where it is maximised over
    gammas: Vector

    @once
    def sigma2(self) -> float:
        return self._misfit / self.rows if np.isnan(self.given_sigma2) else self.given_sigma2

    @once
    def deviance(self) -> float:
        """−2 log evidence, but for a constant."""
        spread = 2 * np.log(self._factor.diagonal()).sum() + self.rows * np.log(self.sigma2)
        return float(spread + self._misfit / self.sigma2)

    @once
    def theta(self) -> Vector:
        return np.asarray(self.gammas[self.blocks] * self._gradients)

    @once
    def traces(self) -> Vector:
        """Times γ, each block's degrees of freedom."""
        return np.bincount(self.blocks, column_squares(self._whitened))

    @once
    def wants(self) -> Vector:
        """Above 1 where the evidence would have a block's variance larger."""
        return ratio(np.bincount(self.blocks, self._gradients**2) / self.sigma2, self.traces)

    @property
    def slopes(self) -> Vector:
        """Of the deviance, in log γ."""
        return np.asarray(self.gammas * self.traces * (1 - self.wants))

    def at(self, gammas: Vector) -> "Candidate":
        return Candidate(self.root, self.blocks, self.rows, self.given_sigma2, gammas)

    def newton(self, moving: Index) -> Vector:
        """A step in log γ, which goes downhill even where the evidence is not concave."""
        terms = np.flatnonzero(np.isin(self.blocks, moving))
        roots, places = np.sqrt(self.gammas[self.blocks[terms]]), np.arange(len(terms))
        members = csr_array(
            (np.ones(len(terms)), (np.searchsorted(moving, self.blocks[terms]), places))
        )
        whitened, gradients = self._whitened[:, terms] * roots, self._gradients[terms] * roots
        shared, gradients = whitened.T @ whitened, gradients / np.sqrt(self.sigma2)
        shared *= 2 * np.outer(gradients, gradients) - shared
        hessian = members @ (members @ shared).T + np.diag(self.slopes[moving])
        if np.isnan(self.given_sigma2):
            hessian -= np.outer(members @ gradients**2, members @ gradients**2) / self.rows
        values, vectors = np.linalg.eigh(hessian)
        step, along = np.zeros(len(self.gammas)), self.slopes[moving] @ vectors
        step[moving] = -vectors @ (along / np.maximum(np.abs(values), np.abs(along) / 3 + 1e-12))
        return step

    @once
    def _factor(self) -> Matrix:
        used = np.flatnonzero(self.gammas[self.blocks])
        scaled = self.root.A[:, used] * np.sqrt(self.gammas[self.blocks[used]])
        variance = scaled @ scaled.T
        variance.flat[:: len(variance) + 1] += 1
        return np.asarray(cholesky(variance, lower=True, overwrite_a=True, check_finite=False))

    @once
    def _whitened(self) -> Matrix:
        return np.asarray(
            solve_triangular(self._factor, self.root.A, lower=True, check_finite=False)
        )

    @once
    def _response(self) -> Vector:
        return np.asarray(solve_triangular(self._factor, self.root.b[:, 0], lower=True))

    @once
    def _gradients(self) -> Vector:
        return np.asarray(self._response @ self._whitened)

    @once
    def _misfit(self) -> float:
        """The penalised RSS."""
        return float(max(self.root.leftover[0], 0) + self._response @ self._response) + 1e-300


def likeliest(root: Root, blocks: Index, rows: int, sigma2: float) -> tuple[Candidate, bool]:
    """The peak that is reached from wide priors. Also whether it is one, and no exact fit."""
    typical = np.bincount(blocks, column_squares(root.A)) / np.bincount(blocks)
    most = ratio(EXACT, typical)
    now = Candidate(root, blocks, rows, sigma2, ratio(10 * min(rows / len(blocks), 1), typical))
    for turn in range(MOST_STEPS):
        checkpoint()
        df = now.gammas * now.traces
        fading = (now.gammas > 0) & (df < FAINT) & (now.wants < 1 - df)
        if fading.any() and (fewer := now.at(now.gammas * ~fading)).deviance <= now.deviance:
            now = fewer
        moving = np.flatnonzero((now.gammas > 0) & ((now.gammas < most) | (now.wants < 1)))
        better = None
        if np.abs(now.slopes[moving]).max(initial=0) > SETTLED:
            by_newton = turn >= 3 and len(moving) <= MOST_BY_NEWTON
            mackay = np.log(now.wants.clip(1e-3, 1e3))
            better = _along(now, now.newton(moving) if by_newton else mackay, most)
        if better is None:
            gains = np.where(now.gammas == 0, now.wants - 1, 0)
            if gains.max(initial=0) < 1e-6:
                left = np.abs(now.slopes[moving]).max(initial=0)
                return now, bool(left < 1e-4 and (now.gammas < most).all())
            keenest = np.arange(len(gains)) == gains.argmax()
            better = now.at(np.where(keenest, ratio(gains, now.traces).clip(0, most), now.gammas))
        now = better
    return now, False


def _along(now: Candidate, step: Vector, most: Vector) -> Candidate | None:
    """Near the peak the deviance is too flat to tell, so a short step is judged by its slopes."""
    for share in 0.3 ** np.arange(6):
        tried = now.at(np.minimum(now.gammas * np.exp(share * step), most))
        if np.abs(step).max() < 1e-3:
            return tried if np.abs(tried.slopes).max() < np.abs(now.slopes).max() else None
        if tried.deviance < now.deviance:
            return tried
    return None
