"""The one form in which every penalty is put to the solvers."""

from dataclasses import dataclass

from shrinkage.arrays import Array, Index, Mask


@dataclass(frozen=True, eq=False)
class PenaltyForm:
    """Half the penalty is Σ l1·ρ(|θ|) + ½ Σ ridge·θ² + Σ over blocks of ‖norm ∘ θ‖.

    The slope of ρ is 1 up to `bends`, and falls straight to 0 at `flats`. Each θ lies between
    `lower` and `upper`. Arrays are (terms, fits), or broadcast to that.
    """

    l1: Array
    ridges: Array
    norms: Array | None = None
    blocks: Index | None = None
    bends: Array | None = None
    flats: Array | None = None
    lower: Array | None = None
    upper: Array | None = None
    positive: bool = False
    unpenalised: Mask | None = None  # the terms that pay nothing, and only keep to their bounds
