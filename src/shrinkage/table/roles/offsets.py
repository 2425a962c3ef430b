"""The part of η that is given and not fitted, in training and in prediction alike."""

from collections.abc import Collection, Mapping

import numpy as np

from shrinkage.arrays import Matrix, Vector
from shrinkage.errors import DataError, SettingError
from shrinkage.losses.base import Loss
from shrinkage.messages import Argument, Row
from shrinkage.table.cells.matrices import not_finite, role_name

OFFSETS = ("offset", "exposure")


def whole_offset(
    roles: Mapping[str, Vector], start: int = 0, weights: Vector | None = None
) -> Vector | None:
    """The offset plus the log of the exposure. A row of weight 0 needs neither."""
    total = None
    for role in filter(roles.__contains__, OFFSETS):
        values = roles[role] if weights is None else np.where(weights > 0, roles[role], 1.0)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise not_finite(values[row], role_name(role), start + row, "Every row needs one.")
        if role == "exposure":
            for row in np.flatnonzero(values <= 0)[:1]:
                raise DataError(
                    *(Argument(role), " must be above 0, but ", Row(int(start + row))),
                    f" has {values[row]:g}. Drop such rows: nothing can have happened in them.",
                )
            values = np.log(values)
        total = values if total is None else total + values
    return total


def as_rates(
    roles: Mapping[str, Vector], Y: Matrix, weights: Vector | None, offset: Vector
) -> tuple[Matrix, Vector, Vector | None]:
    """Totals as amounts for a unit of exposure, with their weights, and what is left of the offset.

    A total's variance is in proportion to its exposure, which an offset gives only for counts.
    """
    weights = np.ones(len(Y)) if weights is None else weights
    exposure = np.where(weights > 0, roles["exposure"], 1.0)
    left = offset - np.log(exposure) if "offset" in roles else None
    return Y / exposure[:, None], weights * exposure, left


def require_offsets_suit(loss: Loss, roles: Collection[str]) -> None:
    family = Argument("family", loss.name)
    if "exposure" in roles and not loss.logarithmic:
        raise SettingError(
            *(Argument("exposure"), " is for counts and amounts, as with "),
            *(Argument("family", "poisson"), ". With ", family, ", use ", Argument("offset"), "."),
        )
    if roles and loss.coupled:
        raise SettingError(
            "One ", Argument("offset"), " for all the classes of ", family, " would change nothing."
        )
