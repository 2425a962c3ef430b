"""Bringing a stream into memory, for a fit that needs all its rows at once."""

from dataclasses import replace
from typing import Any

import numpy as np

from shrinkage.files import Scan
from shrinkage.messages import Message
from shrinkage.runtime import memory
from shrinkage.table.cells.frames import is_frame
from shrinkage.table.intake.inputs import ROLES, Inputs, names_columns
from shrinkage.table.intake.partitions import paired_blocks
from shrinkage.table.roles.values import is_one_for_all

COPIES = 4  # as read, encoded, and standardised for two folds at a time


def require_room_for_scan(scan: Scan, why: str) -> None:
    _require_room(scan.nbytes / 8, why)


def computed(inputs: Inputs) -> Inputs:
    """With a Dask array or frame, and all that goes with its rows, in memory."""
    from dask import compute

    X, roles = inputs.X, {role: getattr(inputs, role) for role in ROLES}
    given = {
        role: x
        for role, x in roles.items()
        if x is not None and not names_columns(x) and not is_one_for_all(role, x)
    }
    blocks, lengths = paired_blocks(X, given)
    width = len(X.columns) if is_frame(X) else X.shape[-1]
    _require_room((sum(lengths) if lengths else len(X)) * width, inputs.unstreamable)
    tables, beside = zip(*compute(*blocks), strict=True)
    whole = {role: _joined([each[role] for each in beside]) for role in given}
    return replace(inputs, X=_joined(tables), **whole)


def _require_room(numbers: float, why: str) -> None:
    remedy = "Use fewer columns, or a sample of the rows."
    memory.require(COPIES * numbers, Message(why, " The rows"), remedy)


def _joined(blocks: Any) -> Any:
    if hasattr(blocks[0], "iloc"):
        from dask.dataframe.dispatch import concat

        return concat(list(blocks), ignore_index=True)
    if hasattr(blocks[0], "tocsr"):
        from scipy.sparse import vstack

        return vstack(blocks)
    return np.concatenate(blocks)
