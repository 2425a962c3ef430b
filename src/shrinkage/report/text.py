"""Content laid out for a terminal of 80 columns."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from shrinkage.report.words.content import Content, Table
from shrinkage.report.words.wording import printable, shortened

WIDTH = 80
MOST_NOTES = 4
_GAP = "  "
_WIDEST_CELL = 36
_NARROWEST_NAME = 18


def as_text(content: Content) -> str:
    notes = list(content.notes)
    if len(notes) > MOST_NOTES + 1:
        notes[MOST_NOTES:] = [f"The report lists {len(notes) - MOST_NOTES:,} more notes."]
    blocks = [
        [*_wrapped(content.title), *_wrapped(content.subtitle)],
        [line for sentence in content.answer for line in _wrapped(sentence)],
        [line for caution in content.cautions for line in _wrapped(caution, "! ")],
        *(list(_table(table)) for table in content.tables),
        [line for aside in content.asides for line in _wrapped(aside, "! ")],
        _wrapped(f"Data: {' '.join(notes)}") if notes else [],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _wrapped(text: str, bullet: str = "") -> list[str]:
    lines = list(Text(printable(text)).wrap(Console(), WIDTH - 1 - len(bullet))) if text else []
    indents = chain([bullet], repeat(" " * len(bullet)))
    return [indent + line.plain.rstrip() for indent, line in zip(indents, lines, strict=False)]


def _table(table: Table) -> Iterator[str]:
    """Long names are shortened. Columns that still do not fit carry on underneath."""
    names, *others = (
        [printable(cell) for cell in column] for column in zip(table.head, *table.rows, strict=True)
    )
    columns = [
        _aligned(cells, _WIDEST_CELL, left=place < table.words)
        for place, cells in enumerate(others, 1)
        if any(cells)
    ]
    room = WIDTH - sum(cell_len(_GAP + column[0]) for column in columns)
    first = _aligned(names, room if room >= _NARROWEST_NAME else _WIDEST_CELL, left=True)
    panels = [[first]]
    for column in columns:
        if sum(cell_len(each[0] + _GAP) for each in panels[-1]) + cell_len(column[0]) > WIDTH:
            panels.append([first])
        panels[-1].append(column)
    yield from _wrapped(table.title)
    for panel in panels:
        head, *rows = (_GAP.join(row) for row in zip(*panel, strict=True))
        if panel is not panels[0]:
            yield ""
        yield from (line.rstrip() for line in (head, "-" * cell_len(head), *rows))
    yield from _wrapped(table.note)


def _aligned(cells: Sequence[str], most: int, left: bool) -> list[str]:
    cells = [_within(cell, most) for cell in cells]
    width = max(map(cell_len, cells))
    gaps = (" " * (width - cell_len(cell)) for cell in cells)
    return [cell + gap if left else gap + cell for cell, gap in zip(cells, gaps, strict=True)]


def _within(cell: str, most: int) -> str:
    """Some letters take two columns."""
    cuts = (shortened(cell, letters) for letters in range(most - 1, 0, -1))
    return next(each for each in chain([cell], cuts) if cell_len(each) <= most)
