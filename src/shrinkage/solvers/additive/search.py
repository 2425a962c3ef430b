"""An additive model from its columns: their own tables, then pairs, then what is to drop out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from shrinkage.arrays import Array, Vector
from shrinkage.design.tables.bases import Basis
from shrinkage.design.tables.columns import Axis, Categories, Column, Numbers
from shrinkage.design.tables.stacks import Axes, ManyLevels, Stack
from shrinkage.runtime.threads import parallel_map
from shrinkage.solvers.additive import pairs
from shrinkage.solvers.additive.idle import idle_columns, idle_pairs
from shrinkage.solvers.additive.outcome import Outcome
from shrinkage.solvers.additive.pairs import Pair
from shrinkage.solvers.additive.smoother import Block, Smoother
from shrinkage.solvers.additive.steps import band_starts, rising

MOST_KNOTS, MOST_KNOTS_IN_A_PAIR = 64, 20
MOST_LEVELS = 100  # that are given a basis, and so may be ordered or asked for in a pair
MOST_LEVELS_PAIRED = 40  # unasked
MOST_COLUMNS_PAIRED = 60  # those whose own effects are strongest
ROUNDS, ROUNDS_OF_PAIRS = 6, (4, 6)  # of the evidence, for the columns and after each search
PAIRS_A_COLUMN, MOST_ENTERING = 3, 40
MOST_POOLINGS = 8


@dataclass(frozen=True, eq=False)
class Wanted:
    """What the user asked of the model. Columns are known by their places."""

    steps: bool = False
    pairs: Sequence[Pair] = ()
    most_pairs: float = np.inf  # to be found, beside those
    signs: Mapping[int, int] = field(default_factory=dict)  # 1 for up, −1 for down
    kept: frozenset[int] = frozenset()  # never to drop out


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[int, ...]
    block: Block
    place: int  # in it

    @property
    def axes(self) -> list[Axis]:
        return self.block.stack.axes_of(self.place)


class Search:
    def __init__(self, columns: Sequence[Column], outcome: Outcome, wanted: Wanted) -> None:
        self.columns, self.wanted, self.weights = columns, wanted, outcome.weights
        self.trained, self.fit = outcome.weights > 0, Smoother(outcome)
        self.rows = int(self.trained.sum())
        self.own: list[Table] = []  # one a column
        self.paired: list[Table] = []
        self._start(self._axes(int(np.clip(self.rows / 20, 8, MOST_KNOTS))))
        for _ in range(2 * wanted.steps):  # the second time, beside the others' steps
            self._start(self._stepped())
        self._find_pairs()
        self._drop_idle()
        self._pool_violators()
        self.fit.improve(1, learn=False, products=20)
        self.values = {block: block.tables for block in self.fit.blocks}
        self._hold_to_signs()

    @property
    def tables(self) -> list[Table]:
        return [*self.own, *self.paired]

    def _axes(self, knots: int, chosen: Sequence[int] | None = None) -> list[Axis]:
        def of(place: int) -> Axis:
            if isinstance(column := self.columns[place], Numbers):
                return column.curve(self.trained, knots)
            return self._axis(place) if self.own else column.axis(self.trained)

        chosen = range(len(self.columns)) if chosen is None else chosen
        return parallel_map(of, chosen, 100.0 * len(chosen) * self.rows)

    def _axis(self, column: int) -> Axis:
        return self.own[column].axes[0]

    def _new(self, stack: Stack) -> Block:
        return Block.of(stack, len(self.fit.eta))

    def _start(self, axes: Sequence[Axis]) -> None:
        few = [place for place, axis in enumerate(axes) if axis.count <= MOST_LEVELS]
        tables = {}
        if few:
            own = Axes.of([axes[place] for place in few], self.weights)
            block = self._new(Stack(own, np.arange(len(few))[:, None]))
            tables = {x: Table((x,), block, place) for place, x in enumerate(few)}
        self.own = [
            tables.get(x) or Table((x,), self._new(ManyLevels(axis, self.weights)), 0)
            for x, axis in enumerate(axes)
        ]
        self._use()
        self.fit.improve(1)
        self._alone = {block: block.evidence.log_pvalues() for block in self.fit.blocks}
        self.fit.improve(ROUNDS - 1)

    def _use(self) -> None:
        self.fit.use(list(dict.fromkeys(table.block for table in self.tables)))

    def _stepped(self) -> list[Axis]:
        """Each number in turn is cut where its partial residuals step."""
        residual, curvature, _ = self.fit.slopes()
        curvature, axes = self.fit.outcome.diagonal(curvature), []
        values = {block: block.tables for block in self.fit.blocks}
        for place, (column, table) in enumerate(zip(self.columns, self.own, strict=True)):
            if isinstance(column, Categories):
                axes.append(self._axis(place))
                continue
            residual += curvature * table.block.stack.of_rows(values[table.block], table.place)
            cuts = column.cuts(self.trained, MOST_KNOTS)
            fine = column.bands(self.trained, cuts)
            sums, weights = (_by_slot(fine, each)[:, :-1] for each in (residual, curvature))
            cost, sign = (
                1 + np.log(self.rows * len(self.columns)) / 2,
                self.wanted.signs.get(place, 0),
            )
            axes.append(
                axis := column.bands(self.trained, cuts[band_starts(sums, weights, cost, sign) - 1])
            )
            means = _by_slot(axis, residual) / (_by_slot(axis, curvature) + 1)
            residual -= curvature * means[:, axis.places.astype(int)]
        return axes

    def _pair_axes(self, chosen: Sequence[int]) -> Axes:
        """Coarser curves; or the column's own bands, and a few if it has none."""
        if not self.wanted.steps:
            knots = int(np.clip(np.sqrt(self.rows) / 4, 4, MOST_KNOTS_IN_A_PAIR))
            return Axes.of(self._axes(knots, chosen), self.weights)
        axes = [
            column.bands(self.trained, column.cuts(self.trained, 6)[1:-1])
            if isinstance(column := self.columns[x], Numbers) and self._axis(x).count < 2
            else self._axis(x)
            for x in chosen
        ]
        return Axes.of(axes, self.weights)

    def _find_pairs(self) -> None:
        wanted, asked = self.wanted, {x for pair in self.wanted.pairs for x in pair}
        free = [
            place
            for place, column in enumerate(self.columns)
            if wanted.most_pairs and place not in wanted.signs
            if isinstance(column, Numbers) or self._axis(place).count <= MOST_LEVELS_PAIRED
        ]
        strengths = self._strengths()
        free = sorted(
            np.array(free, int)[np.argsort(-strengths[free])[:MOST_COLUMNS_PAIRED]].tolist()
        )
        if len(chosen := sorted({*free, *asked})) < 2:
            return
        axes, places = self._pair_axes(chosen), {x: place for place, x in enumerate(chosen)}
        found = [(places[a], places[b]) for a, b in wanted.pairs]
        untried = [
            x for x in combinations(map(places.__getitem__, free), 2) if not {x, x[::-1]} & {*found}
        ]
        room = wanted.most_pairs
        for rounds in ROUNDS_OF_PAIRS:
            residual = self.fit.slopes()[0]
            new = pairs.entering(
                axes, untried, len(found), strengths[chosen], residual, wanted.steps
            )
            new = new[: int(min(room, PAIRS_A_COLUMN * len(free), MOST_ENTERING))]
            found, room = found + new, room - len(new)
            untried = [pair for pair in untried if pair not in new and room]
            if not found:
                return
            self._pair(axes, found, [(chosen[a], chosen[b]) for a, b in found])
            self.fit.improve(rounds)

    def _pair(
        self, axes: Axes, members: Sequence[Pair], columns: Sequence[tuple[int, ...]]
    ) -> None:
        before, self.paired = {table.columns: table for table in self.paired}, []
        if members:
            block = self._new(Stack(axes, np.array(members)))
            self.paired = [Table(own, block, place) for place, own in enumerate(columns)]
        for table in self.paired:
            if old := before.get(table.columns):
                table.block.carry(table.place, old.block, old.place)
        self._use()

    def _strengths(self) -> Vector:
        each = {block: block.strengths for block in self.fit.blocks}
        return np.array([each[table.block][table.place] for table in self.own])

    def _drop_idle(self) -> None:
        kept = {*self.wanted.pairs, *((column,) for column in self.wanted.kept)}
        idle = {
            x: idle_pairs(x) if x.is_pairs else idle_columns(x, self._alone[x])
            for x in self.fit.blocks
        }
        for table in self.tables:
            block, place = table.block, table.place
            if idle[block][place] and table.columns not in kept:
                block.sizes[place] = block.theta[:, place] = block.stack.parts[place] = 0
        if not self.paired:
            return self._use()
        stack = self.paired[0].block.stack
        left = [x for x in self.paired if x.block.sizes[x.place].any() or x.columns in kept]
        members = [tuple(stack.members[table.place]) for table in left]
        return self._pair(stack.axes, members, [table.columns for table in left])

    def _pool_violators(self) -> None:
        """Neighbours that go the wrong way are tied, and the rest fitted again beside them."""
        tied = {x: np.zeros(max(self._axis(x).count - 1, 0), bool) for x in self.wanted.signs}
        for _ in range(MOST_POOLINGS if tied else 0):
            block = self.own[next(iter(tied))].block
            values, bases, changed = block.tables, list(block.stack.axes.bases), []
            for column, own in tied.items():
                line, pooled = self._pooled(column, values)
                if np.abs(pooled - line).max(initial=0) > 1e-9 * np.abs(line).max(initial=0):
                    own |= np.diff(pooled) == 0
                    changed.append(place := self.own[column].place)
                    bases[place] = Basis.of(self._axis(column), self.weights, own)
            if not changed:
                return
            new = self._new(Stack(replace(block.stack.axes, bases=bases), block.stack.members))
            for place in range(len(bases)):
                new.carry(place, block, place)
            new.theta[:, changed] = 0
            self.own = [replace(x, block=new) if x.block is block else x for x in self.own]
            self._use()
            self.fit.improve(2, learn=False)

    def _pooled(self, column: int, values: Array) -> tuple[Vector, Vector]:
        """A view of a column's values, and the nearest that keep to its sign."""
        table, count = self.own[column], self._axis(column).count
        line = values[0, table.place, :count, 0]
        shares = table.block.stack.axes.bases[table.place].shares[:count]
        return line, rising(line, shares, self.wanted.signs[column])

    def _hold_to_signs(self) -> None:
        """To the last bit."""
        for column in self.wanted.signs:
            table = self.own[column]
            line, pooled = self._pooled(column, values := self.values[table.block])
            self.fit.eta -= table.block.stack.of_rows(values, table.place)
            line[:] = pooled
            self.fit.eta += table.block.stack.of_rows(values, table.place)


def _by_slot(axis: Axis, values: Array) -> Array:
    """Of an axis of bands, and its gap."""
    slots = axis.places.astype(int)
    return np.array([np.bincount(slots, own, axis.count + 1) for own in values])
