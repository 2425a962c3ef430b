"""Random numbers that depend on a key and a seed alone, not on the order of asking."""

import numpy as np

from shrinkage.arrays import Array, Vector

_GOLDEN_STEP = 0x9E3779B97F4A7C15


def uniform(keys: Array, seed: int) -> Vector:
    """A number in [0, 1) for each whole-number key."""
    bits = keys.astype(np.uint64)
    bits *= _GOLDEN_STEP
    bits += _mixed(np.array([(seed + 1) * _GOLDEN_STEP % 2**64], np.uint64))
    np.right_shift(_mixed(bits), 11, out=bits)
    return bits.view(np.int64) * 2.0**-53


def _mixed(bits: Array) -> Array:
    """SplitMix64's finaliser, in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= factor
    bits ^= bits >> 31
    return bits
