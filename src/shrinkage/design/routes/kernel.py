"""A kernel's features as a design, on which kernel ridge is plain ridge."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Mask, Matrix
from shrinkage.design.folds import Folds
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Problem
from shrinkage.design.problems.kernel import KernelProblem
from shrinkage.design.routes.base import Design, rss_of_rows
from shrinkage.design.routes.tall import TallDesign, summariser
from shrinkage.design.routes.wide import WideDesign
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.margins import Margins
from shrinkage.model.parts.coefficients import Coefficients
from shrinkage.model.parts.kernels import BY_DISTANCE, Kernel, KernelMap
from shrinkage.runtime.devices import Device, is_on_device
from shrinkage.table.cells.matrices import dense_rows
from shrinkage.table.encoding.batch import Batch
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
        # Only kernel ridge stages this design, and it asks for no columns.
        return cast(Problem, KernelProblem(margins, scaling, self.share(margins), rows, features))

    def deviance(self, problem: Problem, path: Coefficients, test: Mask) -> Matrix:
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
        return replace(batch, X=_LazyFeatures(self, batch.X, batch.device), terms=terms)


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
    device: Device

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.nystrom.whitening.shape[1]

    def __getitem__(self, rows: Array) -> Matrix:
        X = self.X[rows] if is_on_device(self.X) else self.device.put(dense_rows(self.X, rows))
        return self.nystrom.features(X) @ self.nystrom.whitening
