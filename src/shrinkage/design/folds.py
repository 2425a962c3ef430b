"""Which rows are held out together.

Rows fall into *cells*, and a split is a choice of cells to train on and cells to test on. In
K-fold cross-validation the cells are the folds; overlapping splits cut the rows more finely.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Vector
from shrinkage.errors import SettingError, counted
from shrinkage.hashing import uniform
from shrinkage.messages import Argument, Either
from shrinkage.table.cells import columns
from shrinkage.table.cells.frames import column_of, plain_array
from shrinkage.table.cells.schema import MISSING_LEVEL, in_order
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.encoding.survey import Times
from shrinkage.table.roles.classes import class_of
from shrinkage.table.source import Source

DEFAULT_FOLDS = 10

_CV = Argument("cv")


class Split(NamedTuple):
    train: Mask  # over the cells
    test: Mask


@dataclass(frozen=True, eq=False)
class Folds:
    label: Callable[[Batch], Index]  # the cell of each row
    cells: int
    forward: bool = False  # each cell is predicted from those before it
    listed: tuple[Split, ...] | None = None  # otherwise each cell is held out in turn
    least_rows: int = 0  # the number of folds, if the user chose it

    def splits(self) -> Iterator[Split]:
        if self.listed is not None:
            return iter(self.listed)
        cells, before = np.arange(self.cells), np.less if self.forward else np.not_equal
        return (Split(before(cells, cell), cells == cell) for cell in range(self.cells))


def no_folds() -> Folds:
    return Folds(_one_cell, 1)


def each_row(source: Source) -> Folds:
    if source.loaded is None:
        raise SettingError(
            Argument("criterion", "loo"),
            " refits this method once for each row, which needs the rows in memory. Use ",
            Argument("criterion", "cv"),
            ".",
        )
    return Folds(_own_cell, len(source.loaded))


def make_folds(cv: Any, source: Source, seed: int) -> Folds:
    """The folds that the `cv` argument asks for."""
    if cv is None or isinstance(cv, Integral):
        return _counted_folds(None if cv is None else int(cv), source, seed)
    if source.times is not None:
        raise SettingError(
            Argument("time"), " makes its own folds, so ", _CV, " can only be a number of folds."
        )
    if hasattr(cv, "split") and hasattr(cv, "get_n_splits"):
        folds = _split_by(cv, source)
    elif not isinstance(cv, Iterable) or isinstance(cv, str):
        raise SettingError(
            _CV,
            " must be a number of folds, a label for each row, a splitter or (train, test) "
            f"pairs, not {cv!r}.",
        )
    else:
        cv = cv if hasattr(cv, "__len__") or hasattr(cv, "shape") else list(cv)
        if isinstance(cv, list) and not cv:
            raise SettingError(_CV, " holds no splits. If it was a generator, it had been used up.")
        paired = isinstance(cv, list | tuple) and len(cv) and isinstance(cv[0], list | tuple)
        length = source.row_count()
        folds = _from_pairs(cv, length) if paired else _from_labels(plain_array(cv), length)
    _require_whole_groups(folds, source)
    return folds


def hold_out(source: Source, share: float, seed: int) -> Source:
    """The rows to fit, with a share set aside to test on: whole groups, or the latest, or any."""
    if not 0 < share < 1:
        raise SettingError(f"The share to hold out must lie between 0 and 1, not {share:g}.")
    training = source
    if source.times is not None:
        values, counts = source.times.values, source.times.counts
        early = counts.cumsum() <= (1 - share) * counts.sum()
        label = partial(_by_time, values[~early][:1])
        training = replace(source, times=Times(values[early], counts[early]))
    elif source.groups is not None:
        groups = _seeded_order(source.groups, seed + 2)
        count = max(1, round(share * len(groups)))
        label = partial(_by_group, {group: int(i < count) for i, group in enumerate(groups)})
        training = replace(source, groups=tuple(sorted(groups[count:])))
    else:
        label = partial(_stratified, partial(_one_in_each_run, share), seed + 2)
    held = source.changed(partial(_only, label, 1))
    return replace(training.changed(partial(_without_held, label)), held_out=held)


def _counted_folds(asked: int | None, source: Source, seed: int) -> Folds:
    if asked is not None and asked < 2:
        raise SettingError(_CV, f" must be at least 2 folds, not {asked}.")
    count = asked or DEFAULT_FOLDS
    if source.times is not None:
        if source.groups is not None:
            raise SettingError(
                "Folds follow either ",
                Argument("groups"),
                " or ",
                Argument("time"),
                ". Pass only one of them.",
            )
        count = _within(count, asked, len(source.times.values) - 1, "later time")
        return Folds(partial(_by_time, _cuts(source.times, count + 1)), count + 1, forward=True)
    if source.groups is not None:
        count = _within(count, asked, len(source.groups), "group")
        groups = sorted(_seeded_order(source.groups, seed), key=_with_events(source).__contains__)
        dealt = {group: i % count for i, group in enumerate(groups)}
        return Folds(partial(_by_group, dealt), count)
    if source.loaded is not None:
        _within(count, asked, len(source.loaded), "row")
    return Folds(
        partial(_stratified, partial(_shuffled, count), seed), count, least_rows=asked or 0
    )


def _with_events(source: Source) -> set[str]:
    """The groups that are dealt out apart, so that the folds share out the events."""
    batch = source.loaded
    if batch is None or batch.spells is None or batch.groups is None:
        return set()
    return set(batch.groups[batch.rows[batch.spells.event[batch.rows]]].tolist())


def _within(count: int, asked: int | None, available: int, unit: str) -> int:
    if asked is not None and asked > available:
        raise too_many_folds(asked, available, unit)
    return max(min(count, available), 1)


def too_many_folds(asked: int, available: int, unit: str) -> SettingError:
    return SettingError(
        Argument("cv", asked),
        f" asks for more folds than there are {unit}s: the data has "
        f"{counted(available, unit)}. Use fewer folds.",
    )


def _seeded_order(groups: tuple[str, ...], seed: int) -> list[str]:
    return [groups[place] for place in np.argsort(uniform(np.arange(len(groups)), seed))]


def _cuts(times: Times, blocks: int) -> Vector:
    """The first time of each block but the first. Rows of one time share a block."""
    middles = times.counts.cumsum() - times.counts / 2
    steps = np.arange(1, blocks)
    places = np.searchsorted(middles, times.counts.sum() * steps / blocks)
    spare = np.maximum.accumulate(np.clip(places - steps, 0, len(middles) - blocks))
    return times.values[np.maximum(spare + steps, 0)]


def _one_cell(batch: Batch) -> Index:
    return np.zeros(len(batch), int)


def _own_cell(batch: Batch) -> Index:
    return np.arange(len(batch))


def _shuffled(count: int, position: Index, seed: int) -> Index:
    """Each run of `count` consecutive rows gets its own permutation of the folds."""
    first, last = position.min() // count * count, (position.max() // count + 1) * count
    keys = uniform(np.arange(first, last), seed).reshape(-1, count)
    cells: Index = np.argsort(keys, axis=1).take(position - first)
    return cells


def _one_in_each_run(share: float, position: Index, seed: int) -> Index:
    run = np.floor(position * share)
    first, after = np.ceil(run / share), np.ceil((run + 1) / share)
    chosen: Mask = position == first + np.floor(uniform(run, seed) * (after - first))
    return chosen.astype(int)


def _stratified(deal: Callable[[Index, int], Index], seed: int, batch: Batch) -> Index:
    """Where there are classes, each one's rows are dealt out apart."""
    if batch.turn is None:
        return deal(batch.position, seed)
    classes, turns, cells = (
        class_of(batch.responses),
        batch.turn[batch.rows],
        np.empty_like(batch.rows),
    )
    for each in np.unique(classes).tolist():
        cells[classes == each] = deal(turns[classes == each], seed + 3 * each)
    return cells


def _by_time(cuts: Vector, batch: Batch) -> Index:
    assert batch.time is not None
    return np.searchsorted(cuts, batch.time[batch.rows], side="right")


def _by_group(dealt: dict[str, int], batch: Batch) -> Index:
    assert batch.groups is not None
    return np.array([dealt[group] for group in batch.groups[batch.rows].tolist()], int)


def _by_row(cells: Index, batch: Batch) -> Index:
    return cells.take(batch.origin + batch.rows)


def _without_held(label: Callable[[Batch], Index], batch: Batch) -> Batch:
    """No summary will meet a gap in the rows that are held out, so they are searched here."""
    cells = label(batch)
    with np.errstate(invalid="ignore", over="ignore"):
        for block in batch[cells == 1].blocks(terms=batch.X.shape[1]):
            block.require_finite(np.array([block.inputs().sum(), block.responses.sum()]))
    return batch[cells == 0]


def _only(label: Callable[[Batch], Index], cell: int, batch: Batch) -> Batch:
    return batch[label(batch) == cell]


def _from_labels(labels: Array, length: int) -> Folds:
    if labels.shape != (length,):
        raise SettingError(
            f"The lengths differ: X has {length:,} rows, and ",
            _CV,
            f" has labels of shape {labels.shape}.",
        )
    codes, levels = columns.coded(column_of(labels, "cv"))
    names = in_order({levels[code] for code in np.flatnonzero(np.bincount(codes))})
    if MISSING_LEVEL in names:
        raise SettingError(_CV, " has a missing (NaN) label. Give every row a fold.")
    places = {name: place for place, name in enumerate(names)}
    cells = np.array([places.get(level, -1) for level in levels])[codes]
    return Folds(partial(_by_row, cells), len(names))


def _split_by(splitter: Any, source: Source) -> Folds:
    Y, groups = source.responses_and_groups()
    if groups is not None:  # numbered in their own order, by which a splitter breaks ties
        labels = groups.tolist()
        places = {label: place for place, label in enumerate(in_order(set(labels)))}
        groups = np.array([places[label] for label in labels])
    y = class_of(Y) if source.target.classes else Y[:, 0] if source.one_dimensional else Y
    return _from_pairs(splitter.split(np.empty((len(Y), 0)), y, groups), len(Y))


def _from_pairs(pairs: Iterable[tuple[Any, Any]], length: int) -> Folds:
    cells, roles = np.zeros(length, int), np.empty((1, 0), np.int8)
    for pair in pairs:
        patterns, cells = np.unique(3 * cells + _roles(pair, length), return_inverse=True)
        roles = np.column_stack([roles[patterns // 3], (patterns % 3).astype(np.int8)])
    splits = tuple(Split(role == 1, role == 2) for role in roles.T)
    return Folds(partial(_by_row, cells), len(roles), listed=splits)


def _roles(pair: tuple[Any, Any], length: int) -> Index:
    """1 for each row that trains, 2 for each that tests, and 0 for the rest."""
    try:
        train, test = (np.arange(length)[np.asarray(rows)] for rows in pair)
    except (IndexError, ValueError) as cause:
        raise SettingError(
            "Each split in ", _CV, f" must be two lists of X's rows ({cause})."
        ) from None
    roles = np.zeros(length, int)
    roles[train], roles[test] = 1, 2
    if np.count_nonzero(roles) < len(train) + len(test):
        raise SettingError(
            "A split in ", _CV, " names a row twice, or both trains and tests on it."
        )
    return roles


def _require_whole_groups(folds: Folds, source: Source) -> None:
    if source.groups is None:
        return
    names, cells = map(np.array, zip(*source.total(partial(_meetings, folds.label)), strict=True))
    groups = np.unique(names, return_inverse=True)[1]
    for train, test in folds.splits():
        if np.isin(groups[test[cells]], groups[train[cells]]).any():
            raise SettingError(
                _CV,
                " trains and tests on rows of one group. Give it a number of folds",
                Either(", or a splitter that respects groups"),
                ", or leave ",
                Argument("groups"),
                " out.",
            )


def _meetings(label: Callable[[Batch], Index], batch: Batch) -> Counter[tuple[str, int]]:
    """The rows that each group has in each cell."""
    assert batch.groups is not None
    return Counter(zip(batch.groups[batch.rows].tolist(), label(batch).tolist(), strict=True))
