"""The variances of noise and prior under which the data are likeliest."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from shrinkage.arrays import Array, Vector

Scan: TypeAlias = Any  # one λ or what follows from it, or a vector of them


@dataclass(frozen=True, eq=False)
class Evidence:
    """The marginal likelihood of one response, as a function of λ = σ²/τ².

    Along direction k the response has variance σ² + τ²dₖ², and σ² in the `rows` − rank others.
    """

    values: Vector  # d²
    explained: Vector  # the response's squares along each direction
    leftover: float
    rows: int
    sigma2: float  # NaN where it is to be maximised over, like the next
    tau2: float

    def best(self) -> tuple[float, float]:
        """σ² and τ². The evidence may have several peaks, so all of λ is scanned first."""
        from scipy.optimize import brentq

        sigma2, tau2, total = self.sigma2, self.tau2, self.leftover + self.explained.sum()
        if not np.isnan(sigma2 + tau2):
            return sigma2, tau2
        if not len(self.values) or not total or tau2 == 0:
            return np.nan_to_num(sigma2, nan=total / self.rows), np.nan_to_num(tau2)
        guesses = np.array([sigma2 * self.values[-1] / total, total / self.rows / tau2])
        ends = [*self.values[[0, -1]], *guesses[guesses > 0]]
        logs = np.arange(np.log(min(ends)) - 75, np.log(max(ends)) + 30, 0.5)
        rising = self._slope(logs) > 0
        # Where the slope is only rounding, one λ at a time may give it another sign.
        peaks = [
            brentq(self._slope, low, high, xtol=1e-14)
            if self._slope(low) <= 0 <= self._slope(high)
            else low
            for low, high in np.c_[logs[:-1], logs[1:]][~rising[:-1] & rising[1:]]
        ]
        # On a plateau that runs to an end, rounding makes false peaks no better than the end.
        best = min(
            [logs[-1], logs[0], *peaks], key=lambda log: self._deviance(log) + 1e-9 * (log in peaks)
        )
        sigma2, tau2 = self._variances(np.exp(best))
        if best == logs[-1] and np.isnan(self.tau2):
            return sigma2, 0.0
        return (0.0 if best == logs[0] and np.isnan(self.sigma2) else sigma2), tau2

    def _removed(self, lam: Scan) -> Array:
        """λ/(d² + λ), with the directions on the last axis."""
        lams = np.asarray(lam)[..., None]
        shares: Array = lams / (self.values + lams)
        return shares

    def _misfit(self, lam: Scan) -> Scan:
        """The penalised RSS."""
        return self.leftover + self._removed(lam) @ self.explained

    def _variances(self, lam: Scan) -> tuple[Scan, Scan]:
        if not np.isnan(self.tau2):
            return lam * self.tau2, self.tau2
        sigma2 = self._misfit(lam) / self.rows if np.isnan(self.sigma2) else self.sigma2
        return sigma2, sigma2 / lam

    def _deviance(self, log_lam: float) -> float:
        """−2 log evidence, but for a constant."""
        lam = np.exp(log_lam)
        sigma2, _ = self._variances(lam)
        spread = self.rows * np.log(sigma2) + np.log1p(self.values / lam).sum()
        return float(spread + self._misfit(lam) / sigma2)

    def _slope(self, log_lam: Scan) -> Scan:
        """Of the deviance, in log λ."""
        lam = np.exp(log_lam)
        sigma2, _ = self._variances(lam)
        survives = self.values / (self.values + lam[..., None])
        slope = (survives * self._removed(lam)) @ self.explained / sigma2 - survives.sum(axis=-1)
        if not np.isnan(self.tau2):  # then σ² moves with λ, and is not at its own best
            slope += self.rows - self._misfit(lam) / sigma2
        return slope
