"""A kernel matrix as a problem."""

import numpy as np
from scipy.linalg import lapack

from shrinkage.arrays import EPSILON, Matrix, column_squares, spans
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Equations, Spectral, Spectrum
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.errors import DataError, SettingError
from shrinkage.messages import Argument
from shrinkage.model.parts.kernels import BY_DISTANCE, WITH_GAMMA, KernelMap
from shrinkage.model.parts.units import Units
from shrinkage.runtime.devices import HOST
from shrinkage.runtime.once import once
from shrinkage.runtime.threads import parallel_map
from shrinkage.table.encoding.batch import Batch

# A kernel of distances has no null space for a spectrum to leave out, so a factor is as accurate.
MOST_CONDITION_BY_DISTANCE = 1e10
TILE = 64  # rows of the kernel matrix that are made at once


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
        self.features, self.device = features, rows.device
        self._epsilon = _precision(rows) if features.kernel.name == "precomputed" else EPSILON
        weights, mean = rows.row_weights, margins.mean[margins.width :] * scaling.intercept
        self._kernel = _between_anchors(features, rows)
        with np.errstate(invalid="ignore", over="ignore"):
            centre = np.asarray(weights @ self._kernel) / margins.weight
        if not np.isfinite(centre).all():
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
        self.units = Units(centre * scaling.intercept, mean, np.ones(len(rows)))
        self._roots = np.sqrt(weights)[:, None]
        self._removed = (self._roots / np.sqrt(margins.weight))[:, : int(scaling.intercept)]
        self._Y = self._roots * (rows.device_responses - mean)
        self.total = column_squares(self._Y)
        if np.any(weights != 1):
            self._kernel *= self._roots
            self._kernel *= self._roots.T
        # Centring cancels most of a smooth kernel, but leaves its rounding error as it was.
        self._size = np.abs(self._kernel.diagonal()).sum()

    @property
    def order(self) -> int:
        return len(self._Y)

    @property
    def has_spectrum(self) -> bool:
        return "_kernel" not in vars(self)

    def equations(self) -> Equations | None:
        assert self.features is not None
        name, kernel = self.features.kernel.name, self._kernel
        decompose.set_apart(kernel, self._removed, 1)
        if name not in (*WITH_GAMMA, "linear"):  # the user's own, which may be no kernel at all
            shifted = kernel.copy()
            shifted.flat[:: len(kernel) + 1] += self._slack(kernel.trace() / 2) / len(kernel)
            if lapack.dpotrf(shifted.T, clean=False, overwrite_a=True)[1]:
                return None
        most = MOST_CONDITION_BY_DISTANCE if name in BY_DISTANCE else MOST_CONDITION
        return Equations(self.live, kernel, self._Y, self._removed, self._dual, True, most)

    def spectrum(self, lam: float = 0.0, count: int | None = None) -> Spectrum:
        return self._spectrum

    def row_space(self) -> tuple[Matrix, Matrix]:
        return self._removed, self._Y

    def _dual(self, solution: Matrix) -> Matrix:
        dual: Matrix = self._roots * (solution - self._removed @ (self._removed.T @ solution))
        return dual

    def _slack(self, trace: float) -> float:
        """How far below 0 the eigenvalues may add up to."""
        return float(1e-6 * trace + self.order * 4 * self._epsilon * self._size)

    @once
    def _spectrum(self) -> Spectrum:
        kernel = self.__dict__.pop("_kernel")
        noise = 4 * EPSILON * self._size
        trace = kernel.trace() - (self._removed.T @ kernel @ self._removed).trace()
        values, left = decompose.complement_eigenpairs(kernel, self._removed)
        if values.sum() - trace > self._slack(values.sum()):
            raise DataError("The kernel matrix has negative eigenvalues, so it is not a kernel.")
        singular = np.sqrt(values)
        cross = singular[:, None] * (left.T @ self._Y)
        # Repeated rows leave null directions, whose coefficients would only cancel each other.
        basis = left * self._roots
        basis *= (values > noise / len(left) ** 0.5) / singular
        return Spectrum(self.live, basis, values, cross, np.zeros_like(self.total), left)


def _between_anchors(features: KernelMap, rows: Batch) -> Matrix:
    """The rows are the anchors, so half of a kernel that is known to be symmetric will do."""
    if rows.device is not HOST or features.kernel.name not in WITH_GAMMA:
        return features(rows.device_dense())
    anchors, matrix = features.anchors, np.empty((len(rows), len(rows)))
    if 0 < 2 * np.count_nonzero(features.multiplier) < anchors.shape[1]:  # as in wide, sparse data
        anchors = anchors.take(features.multiplier.nonzero()[0], axis=1)

    def fill(run: slice) -> None:
        for other in spans(run.stop, 1, 4 * TILE):
            with np.errstate(over="ignore"):
                tile = features.kernel.between(anchors[run], anchors[other])
            matrix[run, other], matrix[other, run] = tile, tile.T

    parallel_map(fill, list(spans(len(rows), 1, TILE)), 10 * matrix.size)
    return matrix


def _precision(rows: Batch) -> float:
    """Of a matrix that the user made. By its values, since float32 is often widened on the way."""
    some = rows[:20].dense()
    with np.errstate(over="ignore"):
        single = np.array_equal(some.astype(np.float32), some) and (some % 1).any()
    narrow = single or getattr(rows.X, "dtype", None) == np.float32
    return float(np.finfo(np.float32).eps) if narrow else EPSILON
