"""Principal components regression: least squares on the k directions of largest variance."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Matrix, Vector
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.design.problems.objective import Objective
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.components import ComponentMethod, describe_components, signs_of
from shrinkage.model.coefficients import Truncated
from shrinkage.model.results import PCRResult
from shrinkage.settings import CRITERIA
from shrinkage.solvers.newton.bases import on_components

FIRST_REFITS = 50  # under another loss each count is a fit of its own
MOST_LOADINGS = 2**25  # numbers: the path holds them all, and on wide data they are as many as X's


@dataclass(frozen=True, eq=False)
class PCR(ComponentMethod):
    name = "pcr"
    criteria = CRITERIA

    def grid(self, whole: Problem) -> Array:
        # A direction that matters can come late, so all are tried where all come at once.
        most, width = whole.most_rank, len(whole.live)
        room = 10**6 if isinstance(whole, Objective) else MOST_LOADINGS
        most = most // 4 if width > 2 * most and most * width > room else most
        most = min(most, FIRST_REFITS) if isinstance(whole, Objective) else most
        return np.arange((20 if whole.large else most) + 1)

    def growth(self, whole: Problem) -> int:
        """A small problem has all its components already, and levels take about one each."""
        cheap = not isinstance(whole, Objective) and (not whole.large or whole.level_block)
        return 8 if cheap else 2

    def path(self, problem: Problem, grid: Array) -> Fits:
        spectrum = problem.spectrum(count=max(grid.max(), 1))
        counts = np.minimum(grid, len(spectrum.values))
        used = slice(counts.max())
        if isinstance(problem, Objective):
            directions = np.asarray(spectrum.basis[:, used])
            return on_components(problem, directions, spectrum.values[used], counts).fits(
                extra=spectrum
            )
        basis = spectrum.basis[:, used]
        loadings = spectrum.cross[used] / spectrum.values[used, None]
        if problem.share == 1:  # so that its description needs no copy, which may be as large as X
            basis, signs = _signed(basis)
            loadings *= signs[:, None]
        path = Truncated(spectrum.support, basis, loadings, counts)

        def rss() -> Array:
            from_each = np.cumulative_sum(spectrum.explained[::-1], axis=0, include_initial=True)
            squares: Array = spectrum.leftover + from_each[::-1][counts]
            return squares

        return Fits(path, lambda: counts[:, None], rss, extra=spectrum)

    def describe(self, chosen: Chosen) -> Description:
        spectrum, asked = chosen.fits.extra, chosen.grid[chosen.points]
        assert isinstance(spectrum, Spectrum)
        path, used = chosen.fits.coefficients, slice(asked.max())
        basis = (
            path.basis[:, used]
            if isinstance(path, Truncated)
            else _signed(spectrum.basis[:, used])[0]
        )
        squares = spectrum.values[used]
        result = partial(PCRResult, n_components=np.minimum(asked, len(squares)))
        return describe_components(chosen, basis, basis, squares, result)


def _signed(directions: AnyMatrix) -> tuple[Matrix, Vector]:
    """A copy with the signs that every route gives them, and what each was multiplied by."""
    signed = np.array(directions)
    signs = signs_of(signed)
    signed *= signs
    return signed, signs
