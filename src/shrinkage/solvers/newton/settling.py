"""What every fit by Newton's method shares: its surface, its start, and when it may stop."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkage.arrays import Index, Matrix, Vector, is_sparse, ratio
from shrinkage.design.problems.objective import Objective
from shrinkage.design.sweeps.coordinates import Coordinates
from shrinkage.solvers.newton import bending
from shrinkage.solvers.newton.descent import PATIENCE, Descent
from shrinkage.solvers.newton.null import from_level, level_curvature, null_fit
from shrinkage.solvers.newton.surfaces import Held, Surface, Swept
from shrinkage.solvers.newton.tolls import Tolls
from shrinkage.solvers.simplex.vertices import vertices

SMALL = 100_000  # entries × outputs: products with so few rows cost less than Python does
LARGE = 500_000  # from here a fold is solved only as finely as its risk needs
MOST_FORMED = 2500  # coefficients
TALL = 5  # rows a coordinate
WIDE_RANGE = 12  # of log y, from its least value above 0 to its mean
TRIAL_LANES = 8
TRIAL_ROWS = 40  # a coefficient, in the sample that finds a start


@dataclass(frozen=True, eq=False)
class Settled:
    B: Matrix
    miss: Vector
    drift: Matrix


def is_swept(problem: Objective, coordinates: int) -> bool:
    """Whether forming Hessians beats multiplying by the rows."""
    design = problem.design
    if design.held is None:
        return True
    tall = design.margins.rows >= TALL * coordinates
    return (
        tall
        and problem.loss.smooth
        and (problem.loss.additive or not is_sparse(design.held.X))  # risk sets fill it in
        and design.entries * problem.outputs > SMALL
        and coordinates * problem.outputs <= MOST_FORMED
    )


def surface_of(problem: Objective, coordinates: Coordinates) -> Surface:
    if is_swept(problem, len(coordinates)):
        return Swept(problem, coordinates)
    return held(problem, coordinates)


def held(problem: Objective, coordinates: Coordinates) -> Held:
    design = problem.design
    return Held(design.held_rows(coordinates, problem.train, problem.scaling), design.fits_single)


def yard_of(problem: Objective, coordinates: Coordinates) -> Matrix:
    """For each coordinate, the size of the gradient at the null fit: λ_max, in its units."""
    whole = problem.whole
    if "yards" not in whole.found:
        null, weight, live = null_fit(whole), whole.margins.weight, whole.live
        pulls = np.abs(null.cross[live]).max(axis=1)
        to_theta = whole.to_theta(live)
        factors = np.sqrt(whole.scaling.factors[live])
        # Rounding sets a floor, for a y that no column explains.
        unit = whole.design.unit
        floor = (
            1e-4 * unit * max(np.sqrt(weight * null.total.max()), weight * null.curvature * unit)
        )
        top = (pulls * to_theta).max(initial=floor)
        yards = np.full(whole.margins.width + 1, top)
        yards[live] = np.clip((pulls / factors).max(initial=0) * to_theta * factors, floor, top)
        whole.found["yards"] = yards
    own = coordinates.terms if coordinates.basis is None else np.full(len(coordinates) - 1, -1)
    yard: Vector = problem.share * whole.found["yards"][np.append(-1, own)]
    return np.repeat(yard, problem.outputs)[:, None]


def begun(problem: Objective, coordinates: Coordinates, tolls: Tolls, start: Matrix) -> Descent:
    safe = from_level(problem, len(coordinates))
    return Descent.begun(tolls, yard_of(problem, coordinates), safe, tolls.feasible(start))


def is_rough(problem: Objective) -> bool:
    design = problem.design
    return problem.share < 1 and (design.rereads or design.entries * problem.outputs >= LARGE)


def slack_of(problem: Objective) -> float:
    """The distance that leaves a fold's risk good to about 1e-6: errors average out over rows."""
    return min(5e-7 * float(np.sqrt(problem.margins.rows)), 5e-5)


def settle(problem: Objective, descent: Descent, surface: Surface) -> Settled:
    """The fit to all the rows meets its conditions. A large fold stops once its risk is settled."""
    if not problem.loss.smooth:
        assert isinstance(surface, Held)
        B, miss, _ = vertices(surface.rows, descent.tolls)
        return Settled(B, miss, 0 * B)
    lanes: Index = np.arange(len(descent.miss))
    if is_rough(problem):
        lanes = descent.roughly(surface, slack_of(problem))
    elif not surface.exact and not surface.rereads:
        descent.roughly(surface, slack=1e-5)
    finish(problem, descent, surface, lanes)
    miss = np.zeros_like(descent.miss)
    miss[lanes] = descent.miss[lanes]
    return Settled(descent.end, miss, descent.taken * descent.drifting)


def finish(problem: Objective, descent: Descent, surface: Surface, lanes: Index) -> None:
    if problem.loss.robust:
        bending.exactly(problem, descent, surface, lanes)
    else:
        descent.exactly(surface, lanes, patience=PATIENCE + _further_rounds(problem))


def _further_rounds(problem: Objective) -> int:
    """Beside huge counts, the conditions hold long before the small ones are fitted.

    η falls to them by about 1 a round, which must not be taken for a fit that runs off.
    """
    if not problem.loss.logarithmic:
        return 0
    y = problem.design.sample.batch.responses
    mean = problem.whole.margins.mean[-1]
    reach = np.log(max(mean / y[y > 0].min(initial=np.inf), 1.0))
    return int(min(reach, 50)) if reach > WIDE_RANGE else 0


def trial_start(problem: Objective, coordinates: Coordinates, tolls: Tolls) -> Matrix:
    """A coarse fit in a few lanes to a sample of the rows, which saves the first sweeps of all."""
    design, lanes = problem.design, np.arange(tolls.limits.shape[1])
    sample = design.sample.batch[problem.train[design.sample.cells]]
    safe = from_level(problem, len(coordinates))
    wanted = max(TRIAL_ROWS * len(safe), 2000)
    if 2 * len(sample) < wanted or (design.held and problem.margins.rows < 4 * wanted):
        return safe + np.zeros(len(lanes))
    sample = sample[:wanted]
    spots = np.unique(np.linspace(0, lanes[-1], TRIAL_LANES).round().astype(int))
    weight = sample.row_weights.sum()
    share, few = weight / problem.margins.weight, tolls.of(spots)
    # A rare level may separate a sample, and not the whole.
    steadying = (1 - share) * 5 * level_curvature(problem) * weight / len(sample)
    steadying *= np.arange(len(safe))[:, None] >= problem.outputs
    few = few.for_share(share)
    few = replace(few, ridges=few.ridges + steadying)
    descent = Descent.begun(few, share * yard_of(problem, coordinates), safe, safe + 0 * spots)
    descent.roughly(Held(coordinates.rows(problem.loss, sample), design.fits_single), 0.25, 8)
    after = np.searchsorted(spots, lanes)
    before = np.maximum(after - 1, 0)
    mix = ratio(lanes - spots[before], spots[after] - spots[before])
    start: Matrix = descent.end[:, before] * (1 - mix) + descent.end[:, after] * mix
    return start


def from_cold(problem: Objective, coordinates: Coordinates, tolls: Tolls) -> Settled:
    """For lanes that need no path to lead up to them."""
    surface = surface_of(problem, coordinates)
    start = from_level(problem, len(coordinates)) + np.zeros_like(tolls.limits)
    if not surface.exact:
        start = trial_start(problem, coordinates, tolls)
    return settle(problem, begun(problem, coordinates, tolls, start), surface)
