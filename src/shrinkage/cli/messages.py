"""Notices and errors on standard error, worded with flags where the library speaks Python."""

import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from shrinkage.errors import ShrinkageError, ShrinkageWarning
from shrinkage.messages import flag, in_shell

_UNMISTAKABLE = (
    "lam|ridge_lam|n_components|p_value|max_nodes|sigma2|tau2|gamma|coef0|centers|prior_scale"
    "|penalty_factor|random_state|sample_weight"
)
_ALSO_ENGLISH = "bound|df|size|degree|keep|cv|time|methods|criterion|rule|missing|scale"
_ARGUMENT = re.compile(
    rf"""(?<!\w)'[^']*'                     # the user's own names and cells stay as they are
    | (?<![\w./"-])
      (?: (?P<assigned>{_UNMISTAKABLE}|{_ALSO_ENGLISH})=(?:"(?P<word>\w+)"|(?P<value>\w+))?
        | (?P<bare>{_UNMISTAKABLE}|^(?:{_ALSO_ENGLISH})
          | (?:bound|df|size)(?=\ set\ |\ and\ |\ out\ |\ '|,\ or\ ))
          (?![\w/-]|\.\w) )""",
    re.VERBOSE,
)
_REWORDED = {
    r" \([^()]* in Python\)": "",
    r"Write (\w+)=\[(\S+)\] for .*": r"Fit with \1 '\2,': the comma has it cross-validated.",
    r"None, a number or a sequence of numbers": "a number or a list like 1,10,100",
    r'direction="(\w+)"': r"the method \1",
    r", merge its rare levels, or pass a sparse matrix of indicators": ", or merge its rare levels",
    r"X has no input columns: .* is required": "No input column is left",
    r"A date can order the folds\.": "A date can order the folds, with --time.",
    r" \(0 samples with a target and a weight above zero\)": "",
}


def in_flags(message: str) -> str:
    """`criterion="cv"` becomes `--criterion cv`, and so on."""
    message = in_shell(message)
    for python, plain in _REWORDED.items():
        message = re.sub(python, plain, message)
    message = re.sub(
        r"row (\d+) \(counting from 0\)", lambda row: f"data row {int(row[1]) + 1}", message
    )
    return _ARGUMENT.sub(_as_flag, message)


def _as_flag(found: re.Match[str]) -> str:
    if not (argument := found["assigned"] or found["bare"]):
        return found[0]
    return f"{flag(argument)} {found['word'] or found['value'] or ''}".rstrip()


def message_of(raised: Exception | str) -> str:
    """With its parts, if it is the library's own."""
    return raised.message if isinstance(raised, ShrinkageError | ShrinkageWarning) else str(raised)


def tell(kind: str, message: str) -> None:
    """One line, which on a terminal is folded between words."""
    line = f"{kind}: {' '.join(in_flags(message).splitlines())}"
    if sys.stderr.isatty():
        width = min(shutil.get_terminal_size().columns, 80)
        line = textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False)
    print(line, file=sys.stderr)


@dataclass(frozen=True)
class Notices:
    """Says each thing once."""

    said: list[str] = field(default_factory=list)

    def say(self, *messages: str) -> None:
        for message in messages:
            if message not in self.said:
                self.said.append(message)
                tell("note", message)


@contextmanager
def noticing() -> Iterator[Notices]:
    """Notices that say the library's warnings too."""
    notices = Notices()
    with warnings.catch_warnings(action="always", category=ShrinkageWarning):
        warnings.showwarning = lambda message, *_, **__: notices.say(message_of(message))
        yield notices
