"""An additive model's tables as a formula's terms and coefficients, like any other model's."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Index, Matrix, Vector
from shrinkage.model.parts.lazy import Lazy
from shrinkage.model.parts.results import AdditiveResult
from shrinkage.solvers.additive.posterior import variances_of
from shrinkage.solvers.additive.search import Search, Table
from shrinkage.solvers.additive.smoother import Block
from shrinkage.table.cells.formula_schema import FormulaSchema
from shrinkage.terms.coding import Terms, whole_table
from shrinkage.terms.factors import Curve, Factor, Levels


@dataclass(frozen=True)
class _Entries:
    """Where a term's numbers lie in a stack. It holds no rows."""

    stack: int
    place: int
    shape: tuple[int, ...]
    turned: bool  # a term goes cell by cell, so its levels come before its knots

    def of(self, stacks: list[Array]) -> Matrix:
        own = stacks[self.stack][:, self.place, : self.shape[0], : self.shape[1]]
        return (own.mT if self.turned else own).reshape(len(own), -1)


@dataclass(frozen=True, eq=False)
class Learnt:
    schema: FormulaSchema
    coef: Matrix
    means: Vector
    exposures: Vector | None
    result: AdditiveResult
    column_spreads: dict[str, Vector]

    @classmethod
    def of(cls, search: Search, read: FormulaSchema, exposure: Vector | None, rows: Index) -> Self:
        """`read` is the schema that the rows were read by, and `rows` a sample of them."""
        blocks, weights = search.fit.blocks, search.weights
        parts = {x: _of_rows(x, search.values, rows) for x in search.tables}
        sds = {x: float(_spread(own, weights[rows]).mean()) for x, own in parts.items()}
        paired = sorted(search.paired, key=sds.__getitem__, reverse=True)
        tables = [*search.own, *paired]
        entries = [_entries(table, blocks) for table in tables]

        def flat(stacks: list[Array]) -> Matrix:
            return np.hstack([each.of(stacks) for each in entries])

        def summed(values: Vector) -> list[Array]:
            return [block.stack.summed(values[None]) for block in blocks]

        shares = summed(weights / weights.sum())
        terms = _terms(tables, [each.of(shares)[0] for each in entries])
        schema = replace(FormulaSchema.of(terms, read.raw, read.transform), learnt=True)
        information = search.fit.slopes()[2]
        variances = [variances_of(block, information) for block in blocks]
        df = {block: block.df for block in blocks}
        result = AdditiveResult(
            [tuple(axis.factor.name for axis in table.axes) for table in paired],
            np.array([df[table.block][table.place] for table in tables]),
            np.array([sds[table] for table in tables]),
            Lazy(lambda: np.sqrt(flat([each() for each in variances]).clip(0))),
        )
        by_column: dict[str, Matrix] = {}
        for table, names in zip(tables, schema.sources, strict=True):
            by_column |= {x: by_column.get(x, 0) + parts[table] / len(names) for x in names}
        return cls(
            schema,
            flat([search.values[block] for block in blocks]) + 0.0,
            flat(shares)[0],
            None if exposure is None else np.append(flat(summed(exposure)), exposure.sum()),
            result,
            {name: _spread(own, weights[rows]) for name, own in by_column.items()},
        )


def _entries(table: Table, blocks: list[Block]) -> _Entries:
    kinds = tuple(type(axis.factor) for axis in table.axes)
    shape = (*(axis.shown for axis in table.axes), 1)
    return _Entries(blocks.index(table.block), table.place, shape, kinds == (Curve, Levels))


def _terms(tables: list[Table], shares: list[Vector]) -> Terms:
    factors: dict[Hashable, Factor] = {}
    for axis in (axis for table in tables for axis in table.axes):
        factors.setdefault(axis.factor.key, axis.factor)
    places, every, terms = (
        {key: place for place, key in enumerate(factors)},
        tuple(factors.values()),
        [],
    )
    for table, own in zip(tables, shares, strict=True):
        cells = np.prod([x.shown for x in table.axes if isinstance(x.factor, Levels)], dtype=int)
        used = tuple(places[axis.factor.key] for axis in table.axes)
        terms.append(whole_table(every, used, own.reshape(cells, -1)))
    return Terms(every, tuple(terms))


def _of_rows(table: Table, values: Mapping[Block, Array], rows: Index) -> Matrix:
    return table.block.stack.of_rows(values[table.block], table.place, rows)


def _spread(values: Matrix, weights: Vector) -> Vector:
    shares = weights / weights.sum()
    return np.asarray(np.sqrt((values - (values @ shares)[:, None]) ** 2 @ shares))
