"""The loops of forward selection by screening: which columns may win, and whole sparse steps.

On sparse columns Z the orthonormal directions are held as L⁻¹·Zᵀ, so a step reads the triangle L⁻¹
and the entries of the columns that are in, and not a whole vector for each of those.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix, Vector
from shrinkage.runtime.jit import helper, kernel

MOST_CANCELLED = 1e3  # in a direction's mix of columns: the factor by which its rounding grows
TIED = 1e-12  # copies of a column tie but for rounding, which must not decide between them
DONE, IN_DOUBT = -1, -2


class Sums(NamedTuple):
    """Of what is left of each column. They are kept up by subtraction, which loses the slack."""

    cross: Vector  # with the residual
    cross_slack: Vector
    squares: Vector
    squares_slack: Vector
    floors: Vector  # the squares under which nothing is left
    starts: Index  # of each group
    hopeful: Mask  # the groups that have neither entered, nor are spanned by those that have


class Lines(NamedTuple):
    """A sparse matrix, by columns or by rows."""

    starts: Index
    places: Index
    values: Vector


class Data(NamedTuple):
    """The columns are not centred: they are yet to be cleared of the rows of `removed`."""

    columns: Lines
    rows: Lines
    removed: Matrix
    along_removed: Matrix  # (removed, columns)
    norms: Vector  # of the columns as they are held


class Fit(NamedTuple):
    """With room to spare."""

    inverse: Matrix  # L⁻¹: each row is the mix of the pivots that makes a direction
    pivots: Index
    along: Vector  # the response, along each direction
    residual: Vector


class Work(NamedTuple):
    contenders: Index
    gains: Vector  # of each group
    ranks: Index
    left: Vector  # of the column that was last measured
    last: Index  # that column, and the rank then
    products: Vector  # with each column
    short: Matrix  # two rows as long as the fit's


@helper
def _dot(x: Vector, y: Vector, count: int) -> float:
    total = 0.0
    for i in range(np.uint64(count)):
        total += x[i] * y[i]
    return total


@helper
def _add(target: Vector, amount: float, source: Vector, count: int) -> None:
    for i in range(np.uint64(count)):
        target[i] += amount * source[i]


@helper
def _clear(target: Vector) -> None:
    for i in range(len(target)):
        target[i] = 0.0


@helper
def _add_line(target: Vector, amount: float, lines: Lines, line: int) -> None:
    for entry in range(np.uint64(lines.starts[line]), np.uint64(lines.starts[line + 1])):
        target[np.uint64(lines.places[entry])] += amount * lines.values[entry]


@helper
def _project(target: Vector, removed: Matrix) -> None:
    for each in range(len(removed)):
        _add(target, -_dot(removed[each], target, len(target)), removed[each], len(target))


@kernel
def list_contenders(sums: Sums, found: Index) -> int:
    """Every group of several columns, and each single one whose gain may be the largest."""
    cross, cross_slack, squares, squares_slack, _, starts, hopeful = sums
    sure, count = 0.0, 0  # some column gains at least `sure`
    for group in range(len(hopeful)):
        j = np.uint64(starts[group])
        single = starts[group + 1] == starts[group] + 1
        most, least = abs(cross[j]) + cross_slack[j], abs(cross[j]) - cross_slack[j]
        if (most * most >= sure * (squares[j] - squares_slack[j]) or not single) and hopeful[group]:
            found[count] = group
            count += 1
            if single and least > 0 and squares[j] > squares_slack[j]:
                sure = max(sure, least * least / (squares[j] + squares_slack[j]))
    listed, count = count, 0
    for place in range(listed):
        group = found[place]
        j, single = starts[group], starts[group + 1] == starts[group] + 1
        most = abs(cross[j]) + cross_slack[j]
        if most * most >= sure * (squares[j] - squares_slack[j]) or not single:
            found[count] = group
            count += 1
    return count


@helper
def _remainder(data: Data, fit: Fit, work: Work, rank: int, column: int) -> float:
    """The squares of what the directions leave of a column. Its mix goes in the next row."""
    left, mix, products, change = work.left, fit.inverse[rank], work.short[0], work.short[1]
    if work.last[0] == column and work.last[1] == rank:
        return _dot(left, left, len(left))
    work.last[0], work.last[1] = column, rank
    _clear(left)
    _clear(mix)
    _add_line(left, 1.0, data.columns, column)
    _project(left, data.removed)
    mix[rank], fit.pivots[rank] = 1.0, column
    starts, places, values = data.columns
    squares = _dot(left, left, len(left))
    for _ in range(2):  # once leaves too much of the earlier directions when they cancel
        for i in range(rank):
            pivot, total = fit.pivots[i], 0.0
            for entry in range(np.uint64(starts[pivot]), np.uint64(starts[pivot + 1])):
                total += values[entry] * left[np.uint64(places[entry])]
            products[i], change[i] = total, 0.0
        for i in range(rank):
            _add(change, -_dot(fit.inverse[i], products, i + 1), fit.inverse[i], i + 1)
        for i in range(rank):
            mix[i] += change[i]
            _add_line(left, change[i], data.columns, fit.pivots[i])
        _project(left, data.removed)
        before, squares = squares, _dot(left, left, len(left))
        if squares > before / 2:
            break
    return squares


@helper
def _is_sound_direction(data: Data, fit: Fit, work: Work, rank: int, norm: float) -> bool:
    """Scale the last remainder's mix to make a direction, and say whether little cancels in it."""
    mix, size = fit.inverse[rank], 0.0
    for i in range(rank + 1):
        mix[i] /= norm
        size += (mix[i] * data.norms[fit.pivots[i]]) ** 2
    work.last[0] = -1
    return size <= MOST_CANCELLED**2


@kernel
def offer(data: Data, sums: Sums, fit: Fit, work: Work, rank: int) -> int:
    """Measure the contenders, and return the first of the best groups."""
    count, best = list_contenders(sums, work.contenders), DONE
    for place in range(count):
        group = work.contenders[place]
        gain, own, stop = 0.0, 0, sums.starts[group + 1]
        for column in range(sums.starts[group], stop):
            squares = _remainder(data, fit, work, rank + own, column)
            if squares > sums.floors[column]:
                gain += _dot(work.left, fit.residual, len(work.left)) ** 2 / squares
                more = column + 1 < stop
                if more and not _is_sound_direction(data, fit, work, rank + own, np.sqrt(squares)):
                    return IN_DOUBT
                own += 1
        work.gains[group], work.ranks[group], sums.hopeful[group] = gain, own, own > 0
        if own > 0 and (best == DONE or gain * (1 - TIED) > work.gains[best]):
            best = group
    return best


@helper
def _subtract_direction(data: Data, sums: Sums, fit: Fit, work: Work, rank: int) -> None:
    """From the sums. Before it is centred, a direction has few entries."""
    mix, spread, products = fit.inverse[rank], work.left, work.products
    starts, places, _ = data.columns
    _clear(spread)
    _clear(products)
    for i in range(rank + 1):
        _add_line(spread, mix[i], data.columns, fit.pivots[i])
    for each in range(len(data.removed)):
        share = _dot(data.removed[each], spread, len(spread))
        _add(products, -share, data.along_removed[each], len(products))
    for i in range(rank + 1):
        for entry in range(starts[fit.pivots[i]], starts[fit.pivots[i] + 1]):
            row = places[entry]
            if spread[row] != 0.0:
                _add_line(products, spread[row], data.rows, row)
                spread[row] = 0.0
    cross, squares, along = sums.cross, sums.squares, fit.along[rank]
    for j in range(len(products)):
        cross[j] -= along * products[j]
        squares[j] -= products[j] * products[j]


@kernel
def enter(data: Data, sums: Sums, fit: Fit, work: Work, rank: int, group: int) -> int:
    """Returns the new rank."""
    sums.hopeful[group], rows = False, len(work.left)
    for column in range(sums.starts[group], sums.starts[group + 1]):
        squares = _remainder(data, fit, work, rank, column)
        if squares > sums.floors[column]:
            norm = np.sqrt(squares)
            if not _is_sound_direction(data, fit, work, rank, norm):
                return IN_DOUBT
            fit.along[rank] = _dot(work.left, fit.residual, rows) / norm
            _add(fit.residual, -fit.along[rank] / norm, work.left, rows)
            _subtract_direction(data, sums, fit, work, rank)
            rank += 1
    return rank


@kernel
def take_steps(
    data: Data, sums: Sums, fit: Fit, work: Work, rank: int, taken: Index, rss: Vector
) -> int:
    """Enter the best group for each column of `taken`, which gets it and the rank after it."""
    for step in range(len(rss)):
        group = offer(data, sums, fit, work, rank)
        if group < 0:
            return step if group == DONE else IN_DOUBT
        rank = enter(data, sums, fit, work, rank, group)
        if rank == IN_DOUBT:
            return IN_DOUBT
        taken[0, step], taken[1, step] = group, rank
        rss[step] = _dot(fit.residual, fit.residual, len(fit.residual))
    return len(rss)
