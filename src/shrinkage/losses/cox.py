"""Times to an event, some of them censored, by proportional hazards."""

from dataclasses import dataclass

from shrinkage.arrays import Array
from shrinkage.losses.base import Loss


@dataclass(frozen=True)
class Cox(Loss):
    """In sum, −2 log partial likelihood. A row's y is its event, and its times go beside it."""

    ties: str | None = None  # Efron's, unless "breslow"

    family = "cox"
    words = ("efron", "breslow")
    additive = False
    known_dispersion = True
    ratio = "hazard ratio"
    unstreamable = "each event is judged against all the rows that are still at risk"

    def scale_of_coefficients(self, outcome: str) -> str:
        return "Coefficients are on the scale of the log of the hazard: higher fails sooner."

    def value(self, eta: Array, y: Array) -> Array:
        raise NotImplementedError("no row has a loss of its own: see design/sweeps/risk_sets.py")

    def derivatives(self, eta: Array, y: Array) -> tuple[Array, Array]:
        raise NotImplementedError("no row has a loss of its own: see design/sweeps/risk_sets.py")
