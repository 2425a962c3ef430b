"""The training data as batches that can be passed over again: the one reduction of every route."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkage.arrays import (
    FEW_COLUMNS,
    AnyMatrix,
    Array,
    Matrix,
    is_sparse,
)
from shrinkage.errors import CellError, DataError, DataWarning, RereadWarning, warn
from shrinkage.losses.base import Loss
from shrinkage.messages import (
    Argument,
    Either,
    Message,
    joined,
)
from shrinkage.runtime import devices, progress
from shrinkage.runtime.devices import HOST, Device
from shrinkage.runtime.streams import parallel_stream
from shrinkage.runtime.threads import checkpoint
from shrinkage.table.cells.schema import Schema
from shrinkage.table.encoding.batch import Batch
from shrinkage.table.encoding.encoder import Encoder, Unclean
from shrinkage.table.encoding.survey import Times
from shrinkage.table.roles.pieces import LocalReader, Piece, Reader, Summary, tree_sum
from shrinkage.table.roles.target import Target

BATCHES_AT_ONCE = 4

_STAYS_ON_HOST = Message(
    Argument("device"),
    " was not used: a sparse matrix, or a table with many levels, is fitted on the processor.",
)


@dataclass(frozen=True, eq=False)
class Source:
    """Encoded training rows, wherever they lie."""

    reader: Reader
    encoder: Encoder
    loaded: Batch | None  # all the rows, if they are in memory
    length: int | None  # the rows as given, if known yet
    targets: tuple[str, ...] | None  # the responses' names, if they have any
    one_dimensional: bool
    groups: tuple[str, ...] | None
    times: Times | None
    notes: list[str] = field(default_factory=list)  # what was done to the data
    guessed: bool = False  # the kinds are from the first rows, and a later cell may disagree
    held_out: "Source | None" = None  # the rows that were set aside to test on
    drop_notices: tuple[str, ...] = ()  # those of the notes that count rows left out
    offsets: dict[str, str | None] = field(default_factory=dict)  # role → any column that plays it
    strata: tuple[str, ...] | None = None  # the columns that give them
    device: Device = HOST
    gaps: dict[str, float] = field(default_factory=dict)  # the share that was filled, by column
    to_learn: tuple[tuple[int, ...], ...] = ()  # places among the factors of a learnt schema

    def as_read(self) -> AnyMatrix:
        """Of rows in memory: the table or the array from which they were encoded."""
        assert isinstance(self.reader, LocalReader)
        (chunk,) = self.reader.piece.chunks(self.encoder.rules.loss)
        return chunk.inputs

    @property
    def fills(self) -> dict[str, float]:
        """What stands in each column's gaps."""
        inputs, means = self.schema.inputs, self.encoder.means
        if not self.gaps or means is None:
            return {}
        terms = zip(inputs.columns, inputs.starts.tolist(), strict=False)
        return {name: float(means[term]) for name, term in terms if name in self.gaps}

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def target(self) -> Target:
        return self.encoder.target

    def total(self, job: Callable[[Batch], Summary], again_for: str | None = None) -> Summary:
        """The sum of `job` over all the batches. `again_for` names the need for a further pass."""
        if self.loaded is not None:
            return job(self.loaded)
        note = Message("Read the data again for ", again_for or "", ".")
        if again_for and note not in self.notes:
            self.notes.append(note)
            warn(RereadWarning(note))
        total = self._pass(job, first=not again_for)
        assert not isinstance(total, Unclean), "only a first pass can find a stream unclean"
        return total

    def first_total(self, job: Callable[[Batch], Summary]) -> Summary | None:
        """As `total`, or None if the rows are not as they were taken to be."""
        try:
            total = self._pass(job, first=True)
        except CellError:
            if not self.guessed:
                raise
            return None
        return None if isinstance(total, Unclean) else total

    def _pass(self, job: Callable[[Batch], Summary], first: bool) -> Summary | Unclean:
        encoder, local = self.encoder, isinstance(self.reader, LocalReader)
        # A flatter tree holds fewer large summaries, and rounds far less than their rank's cut, pε.
        branches = max(2, len(self.schema.terms) // 32)
        # A first pass over few columns is too quick to share out, so its batches go side by side.
        narrow = max(len(self.schema.terms), len(self.targets or ())) <= FEW_COLUMNS
        at_once = BATCHES_AT_ONCE if narrow and first else 1
        with progress.stage("Reading") as advance:
            step = advance if local else _no_step

            def run(batch: Batch | Unclean) -> Any:
                checkpoint()
                if isinstance(batch, Unclean):
                    return batch
                try:
                    return job(batch)
                except DataError:
                    if encoder.needs_survey(batch):
                        return Unclean()
                    raise
                finally:
                    step()

            def total_of(piece: Piece, place: int) -> Any:
                with parallel_stream(run, encoder.batches(piece, place), at_once) as summaries:
                    return tree_sum(_up_to_unclean(summaries), branches)

            total: Summary | Unclean | None = self.reader.total(total_of)
        if total is None:
            raise no_rows(self.drop_notices)
        return total

    def row_count(self) -> int:
        """The rows as given. `readings` has them counted when asked to."""
        assert self.length is not None
        return self.length

    def responses_and_groups(self) -> tuple[Matrix, Array | None]:
        """Of all the rows as given, dropped ones too."""
        if self.loaded is not None:
            return np.asarray(self.loaded.Y), self.loaded.groups
        chunks = self.reader.total(self.encoder.without_inputs)
        if not chunks:
            raise no_rows(self.drop_notices)
        Y, groups = zip(*chunks, strict=True)
        return np.concatenate(Y), None if self.groups is None else np.concatenate(groups)

    def under(self, loss: Loss) -> "Source":
        """With a loss that takes the same y."""
        return replace(self, encoder=replace(self.encoder, target=replace(self.target, loss=loss)))

    def on(self, name: str | None) -> "Source":
        """The same source, to be worked on by the device that the argument `device` names."""
        if name is None:
            return self
        device = _named(name)
        if is_sparse(self.loaded.X) if self.loaded else self.schema.sparse:
            if device is not HOST and _STAYS_ON_HOST not in self.notes:
                self.notes.append(_STAYS_ON_HOST)
                warn(DataWarning(_STAYS_ON_HOST))
            return self
        source = self.changed(partial(_on, name, self.loaded is not None))
        return replace(source, device=source.loaded.device if source.loaded else device)

    def changed(self, step: Callable[[Batch], Batch]) -> "Source":
        """The same source with each batch passed through `step`."""
        encoder = replace(self.encoder, steps=(*self.encoder.steps, step))
        return replace(self, encoder=encoder, loaded=self.loaded and step(self.loaded))


def _named(name: str) -> Device:
    return HOST if name == "cpu" else devices.cuda()


def _on(name: str, whole: bool, batch: Batch) -> Batch:
    """By name, since each worker of a cluster has a device of its own."""
    return batch.on(_named(name), whole)


def _up_to_unclean(summaries: Iterator[Any]) -> Iterator[Any]:
    for summary in summaries:
        yield summary
        if isinstance(summary, Unclean):
            return


def _no_step() -> None:
    return None


def no_rows(drop_notices: Sequence[str]) -> DataError:
    samples = Either(" (0 samples with a target and a weight above zero)")  # for scikit-learn
    return DataError(
        joined(" ", [Message("There are no rows to fit", samples, "."), *drop_notices])
    )
