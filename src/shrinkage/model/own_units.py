"""What brings a model of log(y) back to the units of y."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Vector
from shrinkage.terms.formula import Transform
from shrinkage.terms.logs import unlogged


@dataclass(frozen=True, eq=False)
class OwnUnits:
    """Each array has an entry for each response. The errors are in y's units."""

    transform: Transform
    smearing: Vector  # the mean of exp(residual), by which exp(η) falls short of the mean
    rows: int  # those that were sampled, to measure the rest
    variance: Vector
    training_mse: Vector
    held_out_mse: Vector | None = None
    held_out_stderr: Vector | None = None

    def mean(self, eta: Array) -> Array:
        """Of (rows, responses)."""
        return unlogged(eta + np.log(self.smearing), self.transform)
