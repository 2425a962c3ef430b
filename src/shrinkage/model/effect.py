"""A treatment's effect, as it was estimated."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """One column's effect beside many controls.

    Attributes:
        coef: The change in the target for a rise of 1 in the treatment.
        stderr: Robust or clustered, with the spread between the splits.
        lower: The 95% interval's lower end.
        upper: And its upper one.
        pvalue: For an effect of 0.
        explained: The controls' R² on held-out rows, for the target and for the treatment.
    """

    coef: float
    stderr: float
    lower: float
    upper: float
    pvalue: float
    target: str
    treatment: str
    step: str  # of a treatment that is text: "yes against no"
    method: str
    rows: int
    controls: int
    groups: int | None
    splits: int
    explained: tuple[float, float]
    cautions: tuple[str, ...]
    notes: tuple[str, ...]
