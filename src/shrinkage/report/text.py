"""Content laid out for a terminal of 80 columns."""

import textwrap
from collections.abc import Iterator, Sequence
from unicodedata import east_asian_width

from shrinkage.report.words.content import Content, Table
from shrinkage.report.words.wording import printable, shortened

WIDTH = 80
MOST_NOTES = 4
_GAP = "  "
_WIDEST_CELL = 36
_NARROWEST_NAME = 18
_FILLER = "\0"  # stands before a double-width letter during layout, so that len() is the width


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
    return "\n\n".join("\n".join(block) for block in blocks if block).replace(_FILLER, "")


def _measured(text: str) -> str:
    return "".join(_FILLER * (east_asian_width(each) in "WF") + each for each in printable(text))


def _wrapped(text: str, bullet: str = "") -> list[str]:
    # One column is spare, for a break that parts a letter from its filler.
    return textwrap.wrap(
        _measured(text),
        WIDTH - 1,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )


def _table(table: Table) -> Iterator[str]:
    """Long names are shortened. Columns that still do not fit carry on underneath."""
    names, *others = (
        [_measured(cell) for cell in column] for column in zip(table.head, *table.rows, strict=True)
    )
    columns = [
        _aligned(cells, _WIDEST_CELL, left=place < table.words)
        for place, cells in enumerate(others, 1)
        if any(cells)
    ]
    room = WIDTH - sum(len(_GAP + column[0]) for column in columns)
    first = _aligned(names, room if room >= _NARROWEST_NAME else _WIDEST_CELL, left=True)
    panels = [[first]]
    for column in columns:
        if sum(len(each[0] + _GAP) for each in panels[-1]) + len(column[0]) > WIDTH:
            panels.append([first])
        panels[-1].append(column)
    yield from _wrapped(table.title)
    for panel in panels:
        head, *rows = (_GAP.join(row) for row in zip(*panel, strict=True))
        if panel is not panels[0]:
            yield ""
        yield from (line.rstrip() for line in (head, "-" * len(head), *rows))
    yield from _wrapped(table.note)


def _aligned(cells: Sequence[str], most: int, left: bool) -> list[str]:
    # A cut may part a letter from its filler, so the fillers are dealt again.
    cells = [
        cell if len(cell) <= most else _measured(shortened(cell, most - 1).replace(_FILLER, ""))
        for cell in cells
    ]
    width = max(map(len, cells))
    return [cell.ljust(width) if left else cell.rjust(width) for cell in cells]
