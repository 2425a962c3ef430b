"""Mergeable summaries of rows with many levels. Two levels of one column never meet in a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector, column_squares
from shrinkage.design.summaries.centring import Centred, centred, sparse_binary, with_data
from shrinkage.design.summaries.level_gram import LevelGram
from shrinkage.design.summaries.margins import Margins
from shrinkage.design.summaries.products import centred_responses
from shrinkage.table.cells.schema import Schema
from shrinkage.table.encoding.batch import Batch


@dataclass(frozen=True, eq=False)
class LevelMoments:
    """Centred, weighted cross-products, as `Moments` are."""

    margins: Margins
    gram: LevelGram
    cross: Matrix

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        margins, between = Margins.merged([part.margins for part in parts])
        first, *others = (part.gram for part in parts)
        inputs, responses = np.split(between, [margins.width], axis=1)
        counts = sum((gram.counts for gram in others), first.counts)
        border = sum((part.gram.border for part in parts), inputs.T @ inputs[:, first.numeric])
        cross = sum((part.cross for part in parts), inputs.T @ responses)
        return cls(margins, _gram(margins, counts, first.numeric, border), cross)

    def __add__(self, other: Self) -> Self:
        return self.merged([self, other])

    def uncentred_gram(self) -> LevelGram:
        return self.gram.uncentred(_centring(self.margins))

    def squared_errors(self, support: Index, beta: Array) -> tuple[Matrix, Matrix]:
        """Σw(y − xβ)² of the centred rows, and the size of the terms that cancelled to give it."""
        padded = np.zeros((len(self.gram), np.prod(beta.shape[1:])))
        padded[support] = beta.reshape(len(beta), padded.shape[1])
        slope = (self.gram @ padded)[support].reshape(beta.shape) - 2 * self.cross[support, None]
        inputs, total = np.split(self.margins.squares, [self.margins.width])
        size = np.tensordot((inputs + self.gram.centring**2)[support], beta**2, 1)
        return total + np.einsum("jkr,jkr->kr", beta, slope), total + size


def most_numbers(schema: Schema, rows: int, responses: int) -> int:
    """The room that a summary of so many rows can take."""
    widths, entries = np.array(schema.by_level, float).reshape(-1, 2).T
    pairs = np.minimum(np.outer(widths, widths), rows * np.outer(entries, entries))
    np.fill_diagonal(pairs, widths * entries)
    return int(2 * pairs.sum() + len(schema.terms) * (len(schema.numeric_terms) + responses + 5))


def level_moments(numeric: Index, block: Batch, _: Centred | None = None) -> LevelMoments:
    """The other terms than `numeric` are 0 outside one level: its indicator, or its slopes."""
    weights, X = block.row_weights, block.inputs()
    values, roots = X[:, numeric].toarray(), np.sqrt(weights)[:, None]
    X.data[np.isin(X.indices, numeric, kind="table")] = 0
    X.eliminate_zeros()
    transposed = X.T.tocsr()
    inputs = _sparse_margins(transposed, weights)
    transposed.data *= weights[transposed.indices]
    Y, responses = centred_responses(block)
    border, cross = np.empty((X.shape[1], 0)), transposed @ (Y / roots)
    if len(numeric):
        numbers = centred(values, np.arange(len(values)), weights)
        border = transposed @ (numbers.values / roots)
        border[numeric], cross[numeric] = numbers.values.T @ numbers.values, numbers.values.T @ Y
        own = numbers.margins(weights, column_squares(numbers.values))
        for name in ("anchor", "offset", "squares", "binary"):
            getattr(inputs, name)[numeric] = getattr(own, name)
    gram = _gram(inputs, transposed @ X, numeric, border)
    return LevelMoments(inputs.beside(responses), gram, cross)


def _sparse_margins(transposed: Any, weights: Vector) -> Margins:
    total, sums = float(weights.sum()), transposed @ weights
    anchor, offset = np.zeros(len(sums)), sums / total
    squares = with_data(transposed, transposed.data**2) @ weights - sums * offset
    held = with_data(transposed, np.ones(transposed.nnz)) @ weights
    for term in np.flatnonzero(held > total / 2):  # that difference would cancel
        values = transposed[[term]].toarray().T
        own = centred(values, np.arange(len(values)), weights)
        found = own.margins(weights, column_squares(own.values))
        anchor[term], offset[term], squares[term] = np.r_[found.anchor, found.offset, found.squares]
    binary = sparse_binary(transposed.T)
    return Margins(len(weights), total, len(sums), anchor, offset, squares, binary)


def _centring(margins: Margins) -> Vector:
    centring: Vector = np.sqrt(margins.weight) * margins.mean[: margins.width]
    return centring


def _gram(margins: Margins, counts: Any, numeric: Index, border: Matrix) -> LevelGram:
    centring = _centring(margins)
    centring[numeric] = 0
    return LevelGram(counts, centring, numeric, np.asfortranarray(border))
