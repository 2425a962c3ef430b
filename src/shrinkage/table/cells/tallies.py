"""A long column's histogram, by counting. Sorting it would cost as much as a whole fit."""

import numpy as np

from shrinkage.arrays import Array, Index, Vector, read_only
from shrinkage.runtime.jit import kernel
from shrinkage.terms.quantiles import ALL_BUT_SIGN, MOST_VALUES, Histogram

LONG, GLANCED = 4 * MOST_VALUES, 2048
TRIMMED = GLANCED // 256  # at each end of each sign's values, to be sorted and not counted
MOST_SLOTS = int(2.5 * MOST_VALUES)


def histogram_of(values: Vector) -> Histogram:
    """The same as `Histogram.of`."""
    return (len(values) >= LONG and _counted(values)) or Histogram.of(values)


def _counted(values: Vector) -> Histogram | None:
    """In bins of equal width in the leading bits. None unless they prove finer than is needed."""
    glance = Histogram.of(values[:: len(values) // GLANCED]).firsts
    if len(glance) < 0.98 * GLANCED:
        return None
    signs = [each[TRIMMED:-TRIMMED] for each in np.split(glance, [np.searchsorted(glance, 0)])]
    ends = np.array([each[[0, -1]] if len(each) else [0, 0] for each in signs])
    bits = (sum(np.diff(ends)[:, 0].tolist()) // MOST_SLOTS).bit_length()
    lows = ends[:, 0] >> bits
    sizes = ((ends[:, 1] >> bits) - lows + 1) * [len(each) > 0 for each in signs]
    if len(values) >> (63 - bits):
        return None
    table, strays = np.empty(sizes.sum() + 1, np.int64), np.empty(len(values) // 16, np.int64)
    firsts, raw = np.empty_like(table), read_only(np.ascontiguousarray(values).view(np.int64))
    room = table, firsts, strays, np.empty((2, 512), np.int64)
    count, used, top = _tally(raw, bits, lows[0], lows[1], sizes[0], sizes[1], *room)
    if count == len(strays):
        return None
    rest = Histogram.of(strays[:count].view(np.float64))
    firsts, counts = firsts[:used], table[:used]
    places = np.searchsorted(firsts, rest.firsts)
    greatest = max(rest.greatest, float(np.array(top).view(np.float64)))
    firsts, counts = np.insert(firsts, places, rest.firsts), np.insert(counts, places, rest.counts)
    finest = max(bits, rest.dropped_bits)
    found = Histogram(firsts, counts, finest, greatest).coarsened()
    return found if found.dropped_bits > finest else None


@kernel
def _tally(
    raw: Index,
    bits: int,
    low_below: int,
    low_above: int,
    below: int,
    above: int,
    table: Index,
    firsts: Index,
    strays: Index,
    room: Array,
) -> tuple[int, int, int]:
    """Leaves the count and the least key of each slot in use at the front of `table` and `firsts`.

    There are so many slots below and above 0, from these lows. Returns the number of values that
    had no slot, that of the slots in use, and the largest value that had one.
    """
    # One word holds the dropped bits of a slot's least key and, under them, its count.
    shift, count, top = 63 - bits, 0, -ALL_BUT_SIGN
    counted = ALL_BUT_SIGN >> bits
    for slot in range(len(table)):
        table[slot] = ALL_BUT_SIGN ^ counted
    places, words, spare = room[0], room[1], below + above
    # Two loops, so that the first is in vectors and the second waits for many slots at once.
    for start in range(0, len(raw), len(places)):
        own = raw[start : start + len(places)]
        for i in range(len(own)):
            key = own[i] ^ ((own[i] >> 63) & ALL_BUT_SIGN)
            key += key == -1  # −0 is 0
            sign = key >> 63
            slot = (key >> bits) - low_above + (sign & (low_above - low_below))
            inside = np.uint64(slot) < np.uint64(above + (sign & (below - above)))
            places[i], words[i] = slot + (~sign & below) if inside else spare, key << shift
            top = max(top, key if inside else -ALL_BUT_SIGN)
        for i in range(len(own)):
            place = np.uint64(places[i])
            old = table[place]
            table[place] = min(old, words[i] & ALL_BUT_SIGN | old & counted) + 1
            if places[i] == spare and count < len(strays):
                strays[count] = own[i]
                count += 1
    used = 0
    for slot in range(spare):
        leading = slot + (low_below if slot < below else low_above - below)
        firsts[used], table[used] = leading << bits | table[slot] >> shift, table[slot] & counted
        used += table[used] > 0
    return count, used, top ^ ((top >> 63) & ALL_BUT_SIGN)
