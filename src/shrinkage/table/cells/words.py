"""Free text as counts of its words: runs of letters, marks and digits, in lower case."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkage.arrays import Index, Mask, spans
from shrinkage.files.arrays import simplified, strings
from shrinkage.files.cells import spelled
from shrinkage.table.cells import columns
from shrinkage.terms.factors import Words

MOST_WORDS = 100_000
LEAST_ROWS = 2  # that hold a word
BLOCK_ROWS = 2**16
# The two joiners are within words in Persian and in the scripts of India.
_BETWEEN = r"[^\p{L}\p{M}\p{N}_\x{200c}\x{200d}]+"
_MARKS = b"!\"#$%&'()*+,-./:;?@[\\]^`{|}~"  # but not <=>, which may be halves of a character
_AS_SPACES = bytes.maketrans(_MARKS, b" " * len(_MARKS))

Block = tuple[Any, pa.Array]  # a sparse matrix of (texts, their different words), and those


def _counts(texts: pa.Array, longest: int) -> Block:
    from scipy.sparse import csr_array

    # A regular expression is slow, so it sees each different run between spaces only once.
    runs = pc.ascii_split_whitespace(_without_marks(texts))
    codes, distinct = columns.indexed(pc.list_flatten(runs))
    split = pc.split_pattern_regex(pc.utf8_lower(_composed(distinct)), _BETWEEN)
    pieces = pc.list_flatten(split)
    is_word = _array(pc.binary_length(pieces)) > 0
    places, words = columns.indexed(pieces.filter(pc.binary_length(pieces).cast(pa.bool_())))
    lengths = np.bincount(_array(pc.list_parent_indices(split))[is_word], minlength=len(distinct))
    own = lengths[codes]
    rows = _array(pc.list_parent_indices(runs)).repeat(own)
    shifts = (lengths.cumsum() - lengths)[codes] - (own.cumsum() - own)
    codes = places[np.arange(len(rows)) + shifts.repeat(own)]
    if longest > 1:
        first = np.flatnonzero(rows[1:] == rows[:-1])
        keys, of_pair = np.unique(
            codes[first] * np.int64(len(words)) + codes[first + 1], return_inverse=True
        )
        halves = (words.take(_indices(each)) for each in np.divmod(keys, max(len(words), 1)))
        rows, codes = np.r_[rows, rows[first]], np.r_[codes, len(words) + of_pair]
        words = pa.concat_arrays([words, pc.binary_join_element_wise(*halves, strings([" "])[0])])
    entries = np.ones(len(rows)), (rows.astype(np.int32), codes.astype(np.int32))
    return csr_array(entries, shape=(len(texts), len(words))), words


def _without_marks(texts: pa.Array) -> pa.Array:
    own = pa.concat_arrays([texts])  # a slice would bring all its parent's bytes
    valid, starts, data = own.buffers()
    spaced = pa.py_buffer(data.to_pybytes().translate(_AS_SPACES))
    return pa.Array.from_buffers(own.type, len(own), [valid, starts, spaced], offset=own.offset)


def _composed(texts: pa.Array) -> pa.Array:
    """Arrow's own normalisation does not compose."""
    is_plain = pc.string_is_ascii(texts)
    others = (normalize("NFC", text) for text in texts.filter(pc.invert(is_plain)).to_pylist())
    return pc.replace_with_mask(texts, pc.invert(is_plain), strings(others))


def _array(values: pa.Array) -> Index:
    return columns.numbers(values, "").astype(np.int64)


def _indices(values: Index) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])


def counted(column: columns.Column, longest: int) -> Iterator[Block]:
    for run in list(spans(len(column), 1, BLOCK_ROWS)) or [slice(0, 0)]:
        texts = column[run]
        texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
        yield _counts(spelled(simplified(texts)).cast(pa.string()), longest)


@dataclass(frozen=True, eq=False)
class Frequencies:
    """How many rows hold each word. A word may be listed several times."""

    parts: tuple[tuple[pa.Array, Index], ...]
    rows: int
    blocks: tuple[Block, ...]  # of a table in memory, which is thus split only once

    @classmethod
    def of(cls, column: columns.Column, longest: int, live: Mask, keeps: bool) -> Self:
        parts, blocks = [], []
        for place, (counts, words) in enumerate(counted(column, longest)):
            own = live[place * BLOCK_ROWS :][:BLOCK_ROWS].repeat(np.diff(counts.indptr))
            parts.append((words, np.bincount(counts.indices[own], minlength=len(words))))
            blocks += [(counts, words)] * keeps
        return cls(tuple(parts), int(live.sum()), tuple(blocks))

    def __add__(self, other: Self) -> Self:
        parts, rows = self.parts + other.parts, self.rows + other.rows
        return type(self)(parts, rows, self.blocks + other.blocks)

    def settled(self, factor: Words) -> Words:
        """In alphabetical order, with scikit-learn's smoothed weights."""
        codes, words = columns.indexed(pa.chunked_array([words for words, _ in self.parts]))
        held = np.bincount(codes, np.concatenate([own for _, own in self.parts]), len(words))
        kept = np.flatnonzero(held >= LEAST_ROWS)
        kept = kept[_array(pc.sort_indices(words.take(_indices(kept))))]
        kept = kept[np.sort(np.argsort(-held[kept], kind="stable")[:MOST_WORDS])]
        rarity = np.log((1 + self.rows) / (1 + held[kept])) + 1
        return replace(
            factor, vocabulary=tuple(words.take(_indices(kept)).to_pylist()), rarity=rarity
        )


def weighted(blocks: Iterable[Block], factor: Words) -> Any:
    """A sparse matrix of (rows, the vocabulary). Other words count for nothing."""
    from scipy.sparse import csr_array, vstack

    known, found = strings(factor.vocabulary), []
    for counts, words in blocks:
        places = columns.numbers(pc.index_in(words, known), "")
        own = np.flatnonzero(~np.isnan(places)).astype(np.int32)
        theirs = places[own].astype(np.int32)
        X = counts @ csr_array((factor.rarity[theirs], (own, theirs)), (len(words), len(known)))
        X.sort_indices()
        rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
        X.data /= np.sqrt(np.bincount(rows, X.data**2))[rows]
        found.append(X)
    return found[0] if len(found) == 1 else vstack(found, format="csr")
