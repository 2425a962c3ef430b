"""What brings a model of log(y) back to the units of y."""

from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector
from shrinkage.model.parts.spread import PREDICTION, Spread
from shrinkage.terms.formula import Transform
from shrinkage.terms.logs import unlogged


@dataclass(frozen=True, eq=False)
class Smearing:
    """A wider spread of the log means a higher mean: a broken line in the log of the spread."""

    spread: Spread
    knots: Vector
    values: Vector  # the log of a row's smearing, less that of the average row's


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
    by_spread: tuple[Smearing | None, ...] = ()  # None where the spread is the same for all rows

    @property
    def terms(self) -> list[int]:
        """Those that some spread follows."""
        bends = (bend for each in self.by_spread if each for bend in each.spread.bends)
        return sorted({bend.source for bend in bends if bend.source >= 0})

    def excess(self, eta: Matrix, inputs: Matrix) -> Matrix:
        """What to add to η for `mean`. η is without its offset, and `inputs` are the `terms`."""
        found, sources = np.zeros(eta.shape), dict(zip(self.terms, inputs.T, strict=True))
        for response, own in enumerate(self.by_spread):
            if own is not None:
                spread = own.spread.at(sources | {PREDICTION: eta[:, response]})
                found[:, response] = np.interp(np.log(spread), own.knots, own.values)
        return found

    def mean(self, eta: Array) -> Array:
        """Of (rows, responses), at the average spread unless η includes its `excess`."""
        return unlogged(eta + np.log(self.smearing), self.transform)
