"""A kernel's features as a design, on which kernel ridge is plain ridge."""

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from shrinkage.arrays import EPSILON, AnyMatrix, Array, Mask, Matrix
from shrinkage.design.folds import Folds
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.design.routes.base import Design, rss_of_rows
from shrinkage.design.routes.tall import TallDesign, summariser
from shrinkage.design.routes.wide import WideDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.margins import Margins
from shrinkage.errors import DataError, SettingError
from shrinkage.model.coefficients import Coefficients
from shrinkage.model.kernels import BY_DISTANCE, Kernel, KernelMap
from shrinkage.model.units import Units
from shrinkage.runtime.devices import Device
from shrinkage.runtime.once import once
from shrinkage.table.batch import Batch
from shrinkage.table.matrices import dense_rows
from shrinkage.table.source import Source


def kernel_map(kernel: Kernel, anchors: Batch, margins: Margins, scaling: Scaling) -> KernelMap:
    units = scaling.units(margins)
    if kernel.name == "precomputed":
        return KernelMap(kernel, units.centre, units.multiplier, anchors.rows)
    # Distances do not depend on the centre, and keep more digits with one.
    centre = margins.mean[: margins.width] if kernel.name in BY_DISTANCE else units.centre
    return KernelMap(
        kernel, centre, units.multiplier, (anchors.dense() - centre) * units.multiplier
    )


class KernelProblem(Problem):
    """It has only a spectrum. Its terms are the training rows, and θ their dual coefficients."""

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
        weights, mean = rows.row_weights, margins.mean[margins.width :] * scaling.intercept
        self._kernel = features(rows.dense(), self._device)
        if not np.isfinite(self._kernel).all():
            raise SettingError("The kernel's values overflow. Use a smaller gamma or degree.")
        if (
            np.abs(self._kernel[:50] - self._kernel[:, :50].T).max()
            > 1e-6 * np.abs(self._kernel[:50]).max()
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
        noise = 4 * EPSILON * np.abs(kernel.diagonal()).sum()
        trace = kernel.trace() - (self._removed.T @ kernel @ self._removed).trace()
        values, left = decompose.complement_eigenpairs(kernel, self._removed, self._device)
        if values.sum() - trace > 1e-6 * values.sum() + len(values) * noise:
            raise DataError("The kernel matrix has negative eigenvalues, so it is not a kernel.")
        singular = np.sqrt(values)
        cross = singular[:, None] * self._device.product(left.T, self._Y)
        # Repeated rows leave null directions, whose coefficients would only cancel each other.
        basis = left * self._roots
        basis *= (values > noise / len(left) ** 0.5) / singular
        return Spectrum(self.live, basis, values, cross, np.zeros_like(self.total), left)

    def _no_columns(self, *arguments: object, **named: object) -> NoReturn:
        raise NotImplementedError("A kernel's feature space has no columns to work with.")

    times = block = gradient = root = _no_columns


class KernelDesign(Design):
    """One n×n matrix for each training set, since each has its own scales."""

    def __init__(self, rows: WideDesign, kernel: Kernel) -> None:
        super().__init__(
            rows.source, rows.folds, rows.margins, rows.rows, rows.weights, rows.sample
        )
        self._rows, self._kernel = rows, kernel

    @property
    def work(self) -> float:
        return 0.0  # one matrix at a time, to bound the memory; BLAS's own threads share it

    def problem(self, train: Mask, scaling: Scaling) -> Problem:
        weights, margins, _ = self._rows.training(train)
        rows = self._rows.batch[weights > 0]
        features = kernel_map(self._kernel, rows, margins, scaling)
        return KernelProblem(margins, scaling, self.share(margins), rows, features)

    def rss(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
        return rss_of_rows(self._rows.batch[test[self._rows.cells]], problem, path)

    def refolded(self, folds: Folds) -> Design:
        return KernelDesign(WideDesign(self.source, folds, 0), self._kernel)


@dataclass(frozen=True, eq=False)
class Nystrom:
    """Features φ(x) = k(x, anchors)·K⁻½, in which ‖f‖ is the plain norm of the coefficients."""

    features: KernelMap
    whitening: Matrix

    @classmethod
    def of(cls, features: KernelMap, anchors: Batch) -> "Nystrom":
        values, vectors = decompose.eigenpairs(features(anchors.dense()))
        reliable = values > 1e-12 * values[0]
        return cls(features, vectors[:, reliable] / np.sqrt(values[reliable]))

    def __call__(self, batch: Batch) -> Batch:
        terms = tuple(f"feature {place}" for place in range(self.whitening.shape[1]))
        return replace(batch, X=_LazyFeatures(self, batch.X), terms=terms)


class NystromDesign(TallDesign):
    def __init__(self, nystrom: Nystrom, source: Source, folds: Folds, seed: int) -> None:
        features = source.changed(nystrom)
        summaries = features.total(summariser(features, folds, seed), "the kernel's features")
        super().__init__(features, folds, seed, summaries)
        self.nystrom = nystrom


@dataclass(frozen=True, eq=False)
class _LazyFeatures:
    """Stands in for the n×m matrix, and works out whichever rows are asked for."""

    nystrom: Nystrom
    X: AnyMatrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.nystrom.whitening.shape[1]

    def __getitem__(self, rows: Array) -> Matrix:
        device = Device.of(self.X)
        features = self.nystrom.features(dense_rows(self.X, rows), device)
        return device.product(features, self.nystrom.whitening)
