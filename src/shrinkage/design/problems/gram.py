"""A problem given by its cross-products."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkage.arrays import Index, Matrix, thin_product
from shrinkage.design.problems import decompose
from shrinkage.design.problems.base import Problem, Root, Spectrum
from shrinkage.design.scaling import Scaling
from shrinkage.design.summaries.levels import LevelMoments
from shrinkage.design.summaries.moments import MOST_CONDITION, Moments
from shrinkage.runtime.devices import Device
from shrinkage.runtime.once import once


class GramProblem(Problem):
    """Whatever the cross-products cannot answer accurately is passed on to `precise`."""

    def __init__(
        self,
        moments: Moments | LevelMoments,
        scaling: Scaling,
        share: float,
        precise: Callable[[], Problem],
        device: Device,
    ) -> None:
        margins = moments.margins
        super().__init__(margins, scaling, share)
        self.units = scaling.units(margins)
        self._make_precise, self.device = precise, device
        self._gram: Any = moments.gram
        cross = moments.cross
        self.total = margins.squares[margins.width :]
        if not scaling.intercept:
            inputs, responses = np.split(np.sqrt(margins.weight) * margins.mean, [margins.width])
            self._gram = moments.uncentred_gram()
            cross = cross + inputs[:, None] * Device.of(cross).put(responses)
            self.total = self.total + responses**2
        # The Gram matrix itself stays unscaled, which saves a copy of it for each training set.
        self._multiplier: Matrix = self.units.multiplier[:, None]
        self.device_cross = self._multiplier * cross
        self.diagonal = self._gram.diagonal() * self.units.multiplier**2

    def times(self, B: Matrix) -> Matrix:
        return self._multiplier * (thin_product(self._gram, self._multiplier * B))

    def block(self, rows: Index, columns: Index) -> Matrix:
        if rows is columns is self.live and len(rows) == len(self._gram):
            block: Matrix = self._gram * self._multiplier
        else:
            block = self._gram.take(rows, axis=0).take(columns, axis=1)
            block *= self._multiplier[rows]
        block *= self._multiplier[columns].T
        return block

    def gradient(self, support: Index, theta: Matrix, responses: Index) -> Matrix:
        padded = np.zeros((len(self._gram), theta.shape[1]))
        padded[support] = theta
        return self.cross[:, responses] - self.times(padded)

    def spectrum(self, lam: float = 0.0, count: int | None = None) -> Spectrum:
        if leading := count and self._leading(count):
            return leading
        if self._trusted(lam, count):
            return self._spectrum
        return self._sharp_spectrum or self.precise().spectrum(lam, count)

    @property
    def order(self) -> int:
        return len(self.live)

    @property
    def has_spectrum(self) -> bool:
        return "_spectrum" in vars(self)

    def root(self, terms: Index | None = None) -> Root:
        if terms is not None or not self._trusted(0.0, None):
            return self.precise().root(terms)
        spectrum = self._spectrum
        singular = np.sqrt(spectrum.values)[:, None]
        A, b = singular * spectrum.basis.T, spectrum.cross / singular
        return Root(self.live, A, b, spectrum.leftover, self.noise[self.live])

    def precise(self) -> Problem:
        return self._precise

    @once
    def _precise(self) -> Problem:
        return self._make_precise()

    def _trusted(self, lam: float, count: int | None) -> bool:
        spectrum = self._spectrum
        # The smallest RSS that will be asked for is a difference too.
        if all(spectrum.leftover * MOST_CONDITION >= self.total):
            return decompose.trusted(spectrum, lam, count)
        removed = spectrum.removed(lam)
        removed[count or len(removed) :] = 1
        rss = spectrum.rss(removed)
        return decompose.trusted(spectrum, lam, count) and all(rss * MOST_CONDITION >= self.total)

    @once
    def _sharp_spectrum(self) -> Spectrum | None:
        return self.precise().sharpened(self._spectrum)

    @once
    def _spectrum(self) -> Spectrum:
        live = self.live
        pairs = self._eigenpairs_by_levels(len(live), np.inf) or decompose.eigenpairs(
            self.device.put(self.block(live, live))
        )
        return decompose.from_eigenpairs(live, *pairs, self.device_cross[live], self.total)
