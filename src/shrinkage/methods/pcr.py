"""Principal components regression: least squares on the k directions of largest variance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkage.arrays import AnyMatrix, Array, Matrix, Vector, column_squares, spans
from shrinkage.design.problems.base import Problem, Spectrum
from shrinkage.design.routes.objective import Objective
from shrinkage.methods.base import Chosen, Description, Fits
from shrinkage.methods.components import REACH, ComponentMethod, describe_components, signs_of
from shrinkage.model.parts.coefficients import Truncated
from shrinkage.model.parts.results import PCRResult
from shrinkage.settings import CRITERIA
from shrinkage.solvers.paths.bases import on_components
from shrinkage.solvers.paths.null import linearised

FIRST_LEADING = 20  # where the whole spectrum is dear
FIRST_REFITS = 50  # under another loss each count is a fit of its own
MOST_LOADINGS = 2**25  # numbers: the path holds them all, and on wide data they are as many as X's
TRAINED = 0.9  # of the rows, in a fold
CLEAR = 4  # standard deviations


@dataclass(frozen=True, eq=False)
class PCR(ComponentMethod):
    name = "pcr"
    criteria = CRITERIA

    def grid(self, whole: Problem) -> Array:
        # A direction that matters can come late, so all are tried where all come at once.
        if whole.large:
            return np.arange(FIRST_LEADING + 1)
        most, width = whole.most_rank, len(whole.live)
        room = 10**6 if isinstance(whole, Objective) else MOST_LOADINGS
        last = most // 4 if width > 2 * most and most * width > room else most
        last = min(last, FIRST_REFITS) if isinstance(whole, Objective) else last
        if last < most:
            last = max(last, min(int(REACH * _best_count(whole)) + 1, most))
        return np.arange(last + 1)

    def promises_more(self, whole: Problem, fits: Callable[[], Fits], risk: Matrix) -> bool:
        spectrum = fits().extra
        assert isinstance(spectrum, Spectrum)
        later = whole.large and _has_signal_beyond(whole, spectrum, len(risk) - 1)
        return later or super().promises_more(whole, fits, risk)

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
            return Fits.of(
                on_components(problem, directions, spectrum.values[used], counts), extra=spectrum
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


def _explained(whole: Problem, spectrum: Spectrum) -> tuple[Matrix, Vector]:
    """The sum of squares along each direction, and in all: of y, or of the null fit's residuals."""
    if not isinstance(whole, Objective):
        return spectrum.explained, whole.total
    linear, values = linearised(whole)[0], spectrum.values
    cross, runs = linear.cross[spectrum.support], spans(len(values), len(spectrum.support), 2**22)
    squares = [column_squares(cross.T @ np.asarray(spectrum.basis[:, run])) for run in runs]
    return (np.concatenate([[], *squares]) / values)[:, None], linear.total.sum(keepdims=True)


def _best_count(whole: Problem) -> int:
    """By the error that least squares is expected to make in a fold. It needs no refits."""
    explained, total = _explained(whole, whole.spectrum())
    rows = whole.free_rows
    counts = np.arange(min(len(explained), int(TRAINED * rows) - 2) + 1)[:, None]
    rss = total - np.cumulative_sum(explained, axis=0, include_initial=True)[: len(counts)]
    risk = rss / (rows - counts) / (TRAINED * rows - counts - 1)
    return int(risk.argmin(axis=0).max()) if len(counts) else 0


def _has_signal_beyond(whole: Problem, spectrum: Spectrum, count: int) -> bool:
    """Whether the directions after `count` surely explain enough to pay for all of them.

    ‖Zᵀy‖² is Σ d²·explained, so the part of the later directions is known without them.
    """
    if not 0 < count < whole.most_rank or len(spectrum.values) < count:
        return False
    (explained, total), cross = _explained(whole, spectrum), linearised(whole)[0].cross
    explained, values = explained[:count], spectrum.values[:count]
    unexplained = column_squares(cross).reshape(len(total), -1).sum(axis=1) - values @ explained
    noise = (total - explained.sum(axis=0)) / (whole.free_rows - count)
    rest = max(whole.diagonal.sum() - values.sum(), 0)
    needed = (whole.most_rank - count) * values[-1] + CLEAR * np.sqrt(2 * values[-1] * rest)
    return bool(np.any(unexplained > noise * (rest + needed)))


def _signed(directions: AnyMatrix) -> tuple[Matrix, Vector]:
    """A copy with the signs that every route gives them, and what each was multiplied by."""
    signed = np.array(directions)
    signs = signs_of(signed)
    signed *= signs
    return signed, signs
