"""Principal components regression: least squares on the k directions of largest variance."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array
from shrinkage.design.problems.base import Problem
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.components import ComponentMethod, describe_components, signs_of
from shrinkage.model.coefficients import Truncated


@dataclass(frozen=True, eq=False)
class PCR(ComponentMethod):
    name = "pcr"

    def grid(self, whole: Problem) -> Array:
        # A direction that matters can come late, so all are tried where all come at once.
        wide = len(whole.live) > 2 * whole.most_rank and whole.most_rank * len(whole.live) > 10**6
        most = whole.most_rank // 4 if wide else whole.most_rank
        return np.arange((most if whole.decomposable else 20) + 1)

    def path(self, problem: Problem, grid: Array) -> Fits:
        spectrum = problem.spectrum(count=max(grid.max(), 1))
        counts = np.minimum(grid, len(spectrum.values))
        used = slice(counts.max())
        loadings = spectrum.cross[used] / spectrum.values[used, None]
        path = Truncated(spectrum.support, spectrum.basis[:, used], loadings, counts)

        def rss() -> Array:
            from_each = np.cumulative_sum(spectrum.explained[::-1], axis=0, include_initial=True)
            squares: Array = spectrum.leftover + from_each[::-1][counts]
            return squares

        return Fits(path, lambda: counts[:, None], rss, extra=spectrum)

    def describe(self, chosen: Chosen) -> Description:
        spectrum, used = chosen.fits.extra, slice(chosen.grid[chosen.points].max())
        basis = np.array(spectrum.basis[:, used])
        basis *= signs_of(basis)
        return describe_components(chosen, basis, basis, spectrum.values[used])
