"""Tables for a spreadsheet, which must not take any text in them for a formula."""

import io
import re
from typing import Any

from shrinkage.runtime.writing import replacing

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r" *[+-]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)? *")
_SEPARATING = re.compile(r'[,;"\t\r\n]')  # some spreadsheets split at a semicolon or a tab


def cell(text: str | None) -> str:
    if not text:
        return ""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _SEPARATING.search(text) else text


def write(rows: list[dict[str, Any]], path: str) -> None:
    """As CSV or a workbook, by the name's ending."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    with replacing(path) as file:
        if path.lower().endswith(".xlsx"):
            file.buffer.write(_workbook(lines))
            return
        for line in lines:
            file.write(",".join(cell(x) if isinstance(x, str) else repr(x) for x in line) + "\n")


def _workbook(lines: list[list[Any]]) -> bytes:
    from xlsxwriter import Workbook

    with Workbook(content := io.BytesIO(), {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet, bold = book.add_worksheet("table"), book.add_format({"bold": True})
        for row, line in enumerate(lines):
            for column, value in enumerate(line):
                put = sheet.write_string if isinstance(value, str) else sheet.write_number
                put(row, column, value, None if row else bold)
        sheet.freeze_panes(1, 0)
        sheet.autofit()
    return content.getvalue()
