"""Text as a CSV cell that a spreadsheet will not take for a formula."""

import re

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r" *[+-]?([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)? *")
_SEPARATING = re.compile(r'[,;"\t\r\n]')  # some spreadsheets split at a semicolon or a tab


def cell(text: str | None) -> str:
    if not text:
        return ""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _SEPARATING.search(text) else text
