"""Standard errors from each row's, or each group's, own effect on the coefficients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import NamedTuple, Self

import numpy as np

from shrinkage.arrays import Array, Matrix, column_squares, ratio
from shrinkage.design.folds import make_folds
from shrinkage.design.routes.base import Design
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.runtime import memory
from shrinkage.runtime.threads import parallel_sum
from shrinkage.solvers.inference.influence import Influence
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.source import Source

MOST_JOINT = 1000  # coefficients whose covariance is kept
FEW = 20  # rows or groups: a variance from fewer is often far too small
LONG = 200  # rows a coefficient: with more, leverages double the work and add about 1%


class Variances(NamedTuple):
    own: Matrix  # (readings, outputs)
    dof: float  # of Student's t
    joint: Matrix | None  # among all of those, flat; None where they are too many


def sandwich(
    design: Design, influence: Influence, dof: float, clustered: bool, guarded: bool
) -> Variances:
    """HC1's variances, or the clusters'.

    `dof` is n − k. `guarded` is for small samples. Rows then get HC3, if `influence` allows,
    and a reading that rests on few rows or groups gets no less than its pooled variance.
    Without groups, its clusters are stretches of time (Bester, Conley and Hansen, 2011).
    """
    source, sample, rows = design.source, design.sample.batch, design.margins.rows
    if clustered or not guarded or rows > LONG * len(influence.coordinates):
        influence = replace(influence, factor=None)
    if clustered:
        label: Callable[[Batch], Array] = _group_of
        if guarded and source.groups is None:
            label = make_folds(FEW - 1, source, 0).label  # the first stretch is no fold
        else:
            _require_groups(source, prod(influence.shape))
        total = source.total(partial(_of_groups, influence, label), "robust standard errors")
        groups, sums = len(total.by_group), np.square(list(total.by_group.values())).sum(axis=0)
        joint = _products(np.array(list(total.by_group.values()))[:, :, :-1])
        correction, dof = ratio(groups * (rows - 1), (groups - 1) * dof, np.nan), groups - 1
    else:
        job = partial(_of_rows, influence)
        # A short stream need not be read again.
        held = source.loaded is None and len(sample) == rows
        total = job(sample) if held else source.total(job, "robust standard errors")
        sums, joint, correction = total.squares, total.joint, ratio(rows, dof, np.nan)
        if influence.factor is not None and (dof > 0 or influence.repeats):
            correction = np.ones(())
    variances = sums[:, :-1]
    if guarded:
        by_family = total.by_family[:, None]
        pooled = by_family * ratio(total.scores, total.expected)
        variances = np.maximum(variances, pooled * (by_family**2 < FEW * sums[:, -1:]))
    if not isinstance(joint, np.ndarray):
        return Variances(variances * correction, dof, None)
    np.fill_diagonal(joint, variances.ravel())  # with what the guard has added
    return Variances(variances * correction, dof, joint * correction)


def _products(changes: Array) -> Matrix | float:
    """From (rows or groups, readings, outputs)."""
    flat = changes.reshape(len(changes), -1)
    return flat.T @ flat if flat.shape[1] <= MOST_JOINT else 0.0


def _group_of(batch: Batch) -> Array:
    assert batch.groups is not None
    return batch.groups[batch.rows]


def _require_groups(source: Source, numbers: int) -> None:
    if source.groups is None or len(source.groups) < 2:
        raise SettingError(
            Argument("errors", "cluster"), " needs ", Argument("groups"), ", and two at least."
        )
    what = f"The errors of {len(source.groups):,} groups"
    memory.require(6 * len(source.groups) * numbers, what, "Use fewer groups or columns.")


@dataclass(frozen=True, eq=False)
class _Total:
    """A row or group has a part a in a reading's variance by the family. (Σa)²/Σa² bear on it."""

    squares: Matrix  # (readings, outputs + 1): the rows' squared changes to it, and then Σa²
    by_group: dict[str, Matrix]  # likewise: each group's change, and its a
    by_family: Array  # Σa
    scores: Array | float = 0.0  # each response's, squared
    expected: float = 0.0  # of those, by the family
    joint: Matrix | float = 0.0

    def __add__(self, other: Self) -> Self:
        mine, theirs = self.by_group, other.by_group
        both = {group: mine[group] + theirs[group] for group in mine.keys() & theirs.keys()}
        return type(self)(
            self.squares + other.squares,
            mine | theirs | both,
            self.by_family + other.by_family,
            self.scores + other.scores,
            self.expected + other.expected,
            self.joint + other.joint,
        )


def _of_rows(influence: Influence, batch: Batch) -> _Total:
    def of_block(block: Batch) -> _Total:
        if not influence.by_residuals:
            changes = influence.changes(block)
            squares = np.pad(column_squares(changes), ((0, 0), (0, 1)))
            return _Total(squares, {}, np.zeros(len(squares)), joint=_products(changes))
        effects, scores, variances, slack, copies = influence.parts(block)
        joint: Matrix | float = 0.0
        if is_joint:
            joint = _products(effects[:, :, None] * (np.sqrt(copies) * scores / slack)[:, None])
        scores, expected = copies * scores**2, copies * variances
        effects *= effects
        sums = effects.T @ np.hstack([scores / slack**2, expected])
        effects *= effects
        squares = np.hstack([sums[:, :-1], effects.T @ (expected * variances)])
        return _Total(squares, {}, sums[:, -1], scores.sum(0), np.sum(expected * slack), joint)

    is_joint = prod(influence.shape) <= MOST_JOINT
    blocks = influence.blocks(batch, by_output=is_joint or not influence.by_residuals)
    total: _Total = parallel_sum(of_block, blocks, float(len(batch) * influence.matrix.size))
    return total


def _of_groups(influence: Influence, label: Callable[[Batch], Array], batch: Batch) -> _Total:
    names, codes = np.unique(label(batch), return_inverse=True)
    readings, outputs = influence.shape
    sums = np.zeros((len(names), readings, outputs + 1))
    squares, expected, start = np.zeros(outputs), 0.0, 0
    for block in influence.blocks(batch, by_output=True):
        own, start = codes[start : start + len(block)], start + len(block)
        if not influence.by_residuals:
            np.add.at(sums[:, :, :-1], own, influence.changes(block))
            continue
        effects, scores, variances, _, copies = influence.parts(block)
        changes = effects[:, :, None] * (copies * scores)[:, None]
        np.add.at(sums, own, np.dstack([changes, effects**2 * (copies * variances)]))
        squares += (copies * scores**2).sum(axis=0)
        expected += np.sum(copies * variances)
    by_group = dict(zip(names.tolist(), sums, strict=True))
    return _Total(np.zeros(sums.shape[1:]), by_group, sums[:, :, -1].sum(axis=0), squares, expected)
