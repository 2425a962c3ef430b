"""A formula's text as a tree, with R's precedence. What the signs mean is settled elsewhere.

formulaic and patsy run a formula as Python, so with them a model file could run code.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from shrinkage.errors import SettingError
from shrinkage.messages import Argument, Message, Part

LONGEST = 200_000  # characters
DEEPEST = 40

_LETTER = r"""[^\s!-\-/:-@\[-^`{-~]"""  # anything but space and ASCII's signs, less . and _
_NAME = rf"(?!\.?[0-9]|\.(?!{_LETTER})){_LETTER}+"
_TOKEN = re.compile(
    rf"(?P<name>{_NAME})"
    rf"|(?P<number>(?>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?!{_LETTER}))"
    r"|(?P<quoted>`(?:[^`\\]|\\.)*+`)"
    r"""|(?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
    r"|(?P<sign>\*\*|[<>=!]=|[-+*/:^~(),=.<>])"
    r"|(?P<stray>\S)",
    re.DOTALL,
)
_BINDING = {"*": 1, "/": 1, ":": 2, "^": 4}
_NEGATION = 3
COMPARING = ("<", "<=", ">", ">=", "==", "!=")

Kind = Literal["name", "number", "text", "call", "keyword", "sign"]


@dataclass(frozen=True)
class Node:
    """A sum is one `+` over all its parts, of which those taken away are each under a `-`."""

    kind: Kind
    word: str
    position: int
    parts: tuple["Node", ...] = ()
    depth: int = 1

    def is_sign(self, *signs: str) -> bool:
        return self.kind == "sign" and self.word in signs

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def __str__(self) -> str:
        parts = list(map(str, self.parts))
        match self.kind, self.word:
            case "name", name:
                return quoted(name)
            case "text", text:
                return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
            case "call", function:
                return f"{function}({', '.join(parts)})"
            case "keyword", keyword:
                return f"{keyword}={parts[0]}"
            case "sign", "(":
                return f"({', '.join(parts)})"
            case "sign", "-":
                return f"-{parts[0]}"
            case "sign", "+":
                later = zip(self.parts[1:], parts[1:], strict=True)
                return parts[0] + "".join(
                    f" - {text[1:]}" if part.is_sign("-") else f" + {text}" for part, text in later
                )
            case "sign", sign if sign in ("*", "/", *COMPARING):
                return f" {self.word} ".join(parts)
        return self.word.join(parts) or self.word


def quoted(name: str) -> str:
    """A column's name as a formula writes it."""
    return name if re.fullmatch(_NAME, name) else "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def mistake(text: str, position: int, *problem: Part) -> Message:
    """Positions are shown counting from 1, with the text from there on."""
    rest = text[position:].rstrip()
    there = repr(rest[:24] + "…" * (len(rest) > 24)) if rest else "its end"
    return Message(
        "In ", Argument("formula"), f", at position {position + 1} ({there}): ", *problem
    )


def sides(text: str) -> tuple[Node | None, Node]:
    """What stands left of the ~, if anything does, and what stands right of it."""
    if len(text) > LONGEST:
        raise SettingError(
            Argument("formula"), f" has over {LONGEST:,} characters. A . stands for every column."
        )
    parser = _Parser(text)
    left = None if parser.at("~") else parser.sum(0)
    if left is not None and not parser.at("~"):
        parser.expect_end()
        return None, left
    parser.take()
    right = parser.sum(0)
    parser.expect_end()
    return left, right


class _Token(NamedTuple):
    kind: str
    word: str
    position: int


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._listing = text, False  # within knots=(…), where commas part numbers
        found = [_Token(m.lastgroup or "", m[0], m.start()) for m in _TOKEN.finditer(text)]
        tokens = [each._replace(word="^") if each.word == "**" else each for each in found]
        self._ahead = [_Token("end", "", len(text)), *reversed(tokens)]

    def at(self, *signs: str) -> bool:
        return self._ahead[-1].kind == "sign" and self._ahead[-1].word in signs

    def take(self) -> _Token:
        return self._ahead.pop()

    def expect_end(self) -> None:
        if self._ahead[-1].kind != "end":
            raise self._unexpected("+ or another sign")

    def sum(self, depth: int) -> Node:
        start, parts = self._ahead[-1].position, list[Node]()
        while not parts or self.at("+", "-"):
            sign = self.take() if self.at("+", "-") else None
            part = self._product(depth, 1)
            negative = sign is not None and sign.word == "-"
            parts.append(self._node("sign", sign, part) if sign and negative else part)
        if len(parts) == 1:
            return parts[0]
        return self._node("sign", _Token("sign", "+", start), *parts)

    def _product(self, depth: int, least: int) -> Node:
        if depth > DEEPEST:
            raise self._too_deep(self._ahead[-1].position)
        if self.at("-"):
            left = self._node("sign", self.take(), self._product(depth + 1, max(least, _NEGATION)))
        else:
            left = self._atom(depth)
        while self.at(*_BINDING) and (binding := _BINDING[self._ahead[-1].word]) >= least:
            sign = self.take()
            left = self._node(
                "sign", sign, left, self._product(depth + 1, binding + (sign.word != "^"))
            )
        return left

    def _atom(self, depth: int) -> Node:
        kind, word, position = self._ahead[-1]
        if kind in ("quoted", "text"):
            word = re.sub(r"\\(.)", r"\1", self.take().word[1:-1], flags=re.DOTALL)
            return Node("name" if kind == "quoted" else "text", word, position)
        if kind == "number" or self.at("."):
            return self._node("number" if kind == "number" else "sign", self.take())
        if self.at("("):
            opening, inner = self.take(), [self._compared(depth + 1)]
            while self.at(",") and self._listing and self.take() and not self.at(")"):
                inner.append(self._compared(depth + 1))
            self._close(opening)
            return self._node("sign", opening, *inner)
        if kind != "name":
            raise self._unexpected("a column or a term")
        name = self.take()
        if not self.at("("):
            return self._node("name", name)
        opening, arguments = self.take(), list[Node]()
        while not (self.at(")") and not arguments):
            arguments.append(self._argument(depth + 1))
            if not self.at(","):
                break
            self.take()
        self._close(opening)
        return self._node("call", name, *arguments)

    def _argument(self, depth: int) -> Node:
        if self._ahead[-1].kind == "name" and self._ahead[-2][:2] == ("sign", "="):
            keyword, _ = self.take(), self.take()
            self._listing = keyword.word == "knots"
            value, self._listing = self.sum(depth), False
            return self._node("keyword", keyword, value)
        return self._compared(depth)

    def _compared(self, depth: int) -> Node:
        left = self.sum(depth)
        return (
            self._node("sign", self.take(), left, self.sum(depth)) if self.at(*COMPARING) else left
        )

    def _close(self, opening: _Token) -> None:
        if self._ahead[-1].kind == "end":
            raise SettingError(mistake(self._text, opening.position, "this ( is never closed."))
        if not self.at(")"):
            raise self._unexpected("a sign or )")
        self.take()

    def _node(self, kind: Kind, token: _Token, *parts: Node) -> Node:
        depth = 1 + max((part.depth for part in parts), default=0)
        if depth > DEEPEST:
            raise self._too_deep(token.position)
        return Node(kind, token.word, token.position, parts, depth)

    def _too_deep(self, position: int) -> SettingError:
        problem = f"it is nested too deeply, over {DEEPEST} levels."
        return SettingError(mistake(self._text, position, problem))

    def _unexpected(self, wanted: str) -> SettingError:
        kind, word, position = self._ahead[-1]
        problem = f"expected {wanted}."
        if kind == "stray" and word in "`'\"":
            problem = f"this {word} is never closed."
        elif kind == "sign" and word in COMPARING:
            problem += " A comparison goes in I(), as in I(age > 60)."
        elif kind not in ("sign", "end"):
            problem += " A name with spaces or signs, or a digit first, goes in `backticks`."
        return SettingError(mistake(self._text, position, problem))
