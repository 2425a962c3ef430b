"""y as its loss takes it: checked, and with labels as indicators."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkage.arrays import Index, Mask, Matrix
from shrinkage.errors import DataError, listing
from shrinkage.losses.base import Loss
from shrinkage.messages import Argument, Either, Message, Row
from shrinkage.table.cells.matrices import role_name
from shrinkage.table.roles.classes import CONTINUOUS, Classes, class_of
from shrinkage.table.roles.labels import level_of, places_among
from shrinkage.table.roles.pieces import Chunk
from shrinkage.table.roles.spells import events_of
from shrinkage.terms.formula import Transform
from shrinkage.terms.logs import logged


@dataclass(frozen=True, eq=False)
class Target:
    loss: Loss
    classes: Classes | None = None
    starts: Index | None = None  # (pieces, classes): the rows of each class in earlier pieces
    transform: Transform | None = None

    @classmethod
    def of_classes(
        cls,
        loss: Loss,
        labels: list[Any],
        census: Sequence[Counter[Any]],
        order: tuple[str, ...] | None,
    ) -> Self:
        """With each piece's census."""
        classes = Classes.of(labels, loss, declared=order is not None)
        levels = list(map(level_of, classes.labels))
        if loss.classes == "two" and [x for x in order or () if x in levels] == levels[::-1]:
            classes = replace(classes, descending=True)
        if loss.classes == "ordered":
            classes = _in_order(classes, loss, order)
        if classes.shares:
            return cls(loss, classes)
        counts = np.array(
            [
                np.bincount(
                    np.array(places_among(list(each), classes), int),
                    list(each.values()),
                    len(labels),
                )
                for each in census
            ],
            int,
        )
        return cls(loss, classes, counts.cumsum(axis=0) - counts)

    def chosen_notice(self) -> str:
        assert self.classes is not None
        return Message(
            *(
                role_name("y"),
                f" holds the labels {listing(self.classes.labels)}, so it is fitted with ",
            ),
            *(Argument("family", self.loss.name), "."),
            Message(" For squared error, pass ", Argument("family", "gaussian"), ".")
            if self.classes.labels == (0, 1)
            else "",
        )

    def responses(self, chunk: Chunk, live: Mask, origin: int) -> Matrix:
        """Under squared error an offset is simply taken from y."""
        if self.loss.quadratic:
            Y = logged(chunk.Y, self.transform, live, origin) if self.transform else chunk.Y
            return Y if chunk.offset is None else Y - chunk.offset[:, None]
        if not self.loss.additive:
            return np.ascontiguousarray(events_of(chunk.Y))[:, None]
        if chunk.Y.shape[1] > 1:
            raise DataError(
                *(Argument("family", self.loss.name), " fits one response at a time, and "),
                *(role_name("y", False), f" has {chunk.Y.shape[1]:,}."),
            )
        Y = chunk.Y
        if self.classes:
            Y = self.classes.indicators(chunk.labels.among(self.classes), self.loss)
        require_possible(self.loss, Y, live, origin)
        return Y

    def turns(self, Y: Matrix, rows: Index, seen: Index) -> Index:
        """Each of these rows' number within its class. `seen`, the counts so far, grows."""
        classes, turns = class_of(Y[rows]), np.zeros(len(Y), int)
        order, counts = (
            np.argsort(classes, kind="stable"),
            np.bincount(classes, minlength=len(seen)),
        )
        firsts = seen - (counts.cumsum() - counts)
        turns[rows[order]] = np.arange(len(rows)) + firsts[classes[order]]
        seen += counts
        return turns


def _in_order(classes: Classes, loss: Loss, order: tuple[str, ...] | None) -> Classes:
    levels, family = list(map(level_of, classes.labels)), Argument("family", loss.family)
    if (cuts := vars(loss).get("cuts")) and len(cuts) + 1 != len(levels):
        raise DataError(family, f" was given {len(cuts)} cuts, for {len(levels)} classes.")
    if order and (strays := [level for level in levels if level not in order]):
        raise DataError(role_name("y"), f" holds {listing(strays)}, which its order leaves out.")
    if order:
        return classes.among(sorted(range(len(levels)), key=lambda at: order.index(levels[at])))
    if any(isinstance(label, str) for label in classes.given or classes.labels):
        how = Either("Make y an ordered category.", "List them, lowest first, with --order.")
        raise DataError(family, f" needs to know the order of {listing(classes.labels)}. ", how)
    return classes


def require_possible(loss: Loss, Y: Matrix, live: Mask, origin: int = 0) -> None:
    for row in np.flatnonzero(loss.impossible(Y).any(axis=1) & live)[:1]:
        raise DataError(
            *(Argument("family", loss.name), f" needs {loss.requirement}, but "),
            *(role_name("y", False), f" is {Y[row, 0]:g} in ", Row(int(origin + row)), "."),
            CONTINUOUS if loss.classes else "",
        )
