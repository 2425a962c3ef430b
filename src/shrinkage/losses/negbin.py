"""Counts that vary more than Poisson's: the negative binomial."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Array, Mask, Vector, log1p
from shrinkage.errors import SettingError
from shrinkage.losses.distributions import Counts, Distribution
from shrinkage.losses.estimated import Estimated, Slopes
from shrinkage.losses.poisson import LogLinear, Poisson
from shrinkage.messages import Argument

LARGEST = 1e7  # θ: beyond it rounding hides the likelihood's slope, and it is taken as infinite
LONGEST_STEP = 1.5  # in log θ
FARTHEST = 60  # η, so that float32 neither overflows nor gives a mean of 0


@dataclass(frozen=True)
class NegativeBinomial(Estimated, LogLinear):
    """ℓ = 2[y log(y/μ) − (y + θ) log((y + θ)/(μ + θ))], for a variance of μ + μ²/θ."""

    theta: float | None = None

    family = "negbin"
    ratio = "rate ratio"
    requirement = "counts from 0 up"
    scale_free = False

    def __post_init__(self) -> None:
        if self.theta is not None and not self.theta > 0:
            raise SettingError(Argument("family"), f" negbin needs θ above 0, not {self.theta:g}.")

    @property
    def is_settled(self) -> bool:
        return self.theta is not None

    @property
    def _theta(self) -> float:
        assert self.theta is not None
        return self.theta

    def findings(self) -> dict[str, Any]:
        return {"theta": self.theta}

    def remark(self) -> str:
        if self.theta == np.inf:
            return "θ is infinite: the counts are not overdispersed, so this is the Poisson fit."
        return f"A count of mean μ has the variance μ + μ²/θ, with θ = {self.theta:.5g}."

    def impossible(self, y: Array) -> Mask:
        return y < 0

    def distribution(self, y: Vector) -> Distribution:
        return Counts(1.0, 1 / self._theta)

    def level_beside(self, offset: Vector, y: Vector, weights: Vector) -> float:
        level = Poisson().level_beside(offset, y, weights)
        for _ in range(30 if offset.any() and y.any() else 0):
            residual, curvature = self.derivatives(level + offset, y)
            level += np.clip((weights @ residual) / (weights @ curvature), -1, 1)
        return float(level)

    def value(self, eta: Array, y: Array) -> Array:
        if (theta := self._theta) == np.inf:
            return Poisson().value(eta, y)
        # As two terms that cancel no digits, whichever of y and θ is the larger.
        mean, least = np.exp(eta.clip(-FARTHEST, FARTHEST)), float(np.finfo(eta.dtype).eps) - 1
        excess = (mean - y) / (y + theta)
        half: Array = y * log1p(np.maximum(-theta * (excess / mean), least))
        half += theta * log1p(np.maximum(excess, least))
        half *= 2
        return half

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        mean, extra = np.exp(np.minimum(eta, FARTHEST)), 1 / self._theta
        damping = mean * extra
        damping += 1
        residual = y - mean
        residual /= damping
        mean /= damping
        mean /= damping
        return residual, mean * (1 + extra * y)

    def begun(self, y: Vector, weights: Vector, classes: int) -> Self:
        return type(self)(np.inf)

    def slopes(self, eta: Vector, y: Vector, weights: Vector) -> Slopes:
        """In log θ; but at Poisson's, in 1/θ."""
        from scipy.special import digamma, zeta

        mean, theta = self.mean(eta), self._theta
        if theta == np.inf:
            scores, cross, bend = ((y - mean) ** 2 - y) / 2, 0 * y, weights @ mean**2 / 2
        else:
            counts, places = np.unique(y, return_inverse=True)  # the special functions are slow
            first = (digamma(counts + theta) - digamma(theta))[places]
            second = (zeta(2, counts + theta) - zeta(2, theta))[places]
            total, errors = mean + theta, y - mean
            scores = theta * (first - np.log1p(mean / theta) - errors / total)
            cross = -theta * mean * errors / total**2
            bend = -weights @ (
                scores + theta**2 * (second + mean / theta / total + errors / total**2)
            )
            bend = bend if bend > 0 else weights @ scores**2  # far from the peak it is not concave
        return Slopes((weights * scores)[:, None], (weights * cross)[:, None], np.array([[bend]]))

    def moved(self, step: Vector) -> Self:
        if self.theta == np.inf:
            theta = 1 / step[0] if step[0] > 0 else np.inf
        else:
            theta = self._theta * np.exp(np.clip(step[0], -LONGEST_STEP, LONGEST_STEP))
        return type(self)(float(theta) if theta < LARGEST else np.inf)
