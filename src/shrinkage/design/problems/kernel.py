"""A kernel matrix as a problem."""

import numpy as np

from shrinkage.arrays import EPSILON, Matrix
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Spectral, Spectrum
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.margins import Margins
from shrinkage.errors import DataError, SettingError
from shrinkage.messages import Argument
from shrinkage.model.kernels import KernelMap
from shrinkage.model.units import Units
from shrinkage.runtime.devices import Device
from shrinkage.runtime.once import once
from shrinkage.table.batch import Batch


class KernelProblem(Spectral):
    """Its terms are the training rows, and θ their dual coefficients."""

    def __init__(
        self,
        margins: Margins,
        scaling: Scaling,
        share: float,
        rows: Batch,
        features: KernelMap,
    ) -> None:
        super().__init__(margins, scaling, share)
        self.features, self._device = features, Device.of(rows.X)
        self._epsilon = _precision(rows) if features.kernel.name == "precomputed" else EPSILON
        weights, mean = rows.row_weights, margins.mean[margins.width :] * scaling.intercept
        self._kernel = features(rows.dense(), self._device)
        if not np.isfinite(self._kernel).all():
            raise SettingError(
                "The kernel's values overflow. Use a smaller ",
                Argument("gamma"),
                " or ",
                Argument("degree"),
                ".",
            )
        if (
            np.abs(self._kernel[:50] - self._kernel[:, :50].T).max()
            > max(1e-6, 32 * self._epsilon) * np.abs(self._kernel[:50]).max()
        ):
            raise DataError("The kernel matrix is not symmetric, so it is not a kernel.")
        centre = weights @ self._kernel / margins.weight * scaling.intercept
        self.units = Units(centre, mean, np.ones(len(rows)))
        self._roots = np.sqrt(weights)[:, None]
        self._removed = (self._roots / np.sqrt(margins.weight))[:, : int(scaling.intercept)]
        self._Y = self._roots * (rows.responses - mean)
        self.total = (self._Y**2).sum(axis=0)

    def spectrum(self, lam: float = 0.0, count: int | None = None) -> Spectrum:
        return self._spectrum

    def row_space(self) -> tuple[Matrix, Matrix]:
        return self._removed, self._Y

    @once
    def _spectrum(self) -> Spectrum:
        kernel = self.__dict__.pop("_kernel")
        kernel *= self._roots
        kernel *= self._roots.T
        # Centring cancels most of a smooth kernel, but leaves its rounding error as it was.
        size = np.abs(kernel.diagonal()).sum()
        noise = 4 * EPSILON * size
        trace = kernel.trace() - (self._removed.T @ kernel @ self._removed).trace()
        values, left = decompose.complement_eigenpairs(kernel, self._removed, self._device)
        if values.sum() - trace > 1e-6 * values.sum() + len(values) * 4 * self._epsilon * size:
            raise DataError("The kernel matrix has negative eigenvalues, so it is not a kernel.")
        singular = np.sqrt(values)
        cross = singular[:, None] * self._device.product(left.T, self._Y)
        # Repeated rows leave null directions, whose coefficients would only cancel each other.
        basis = left * self._roots
        basis *= (values > noise / len(left) ** 0.5) / singular
        return Spectrum(self.live, basis, values, cross, np.zeros_like(self.total), left)


def _precision(rows: Batch) -> float:
    """Of a matrix that the user made. By its values, since float32 is often widened on the way."""
    some = rows[:20].dense()
    with np.errstate(over="ignore"):
        single = np.array_equal(some.astype(np.float32), some) and (some % 1).any()
    narrow = single or getattr(rows.X, "dtype", None) == np.float32
    return float(np.finfo(np.float32).eps) if narrow else EPSILON
