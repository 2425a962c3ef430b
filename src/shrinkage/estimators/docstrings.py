"""Making an estimator's docstring stand alone."""

import re
from inspect import cleandoc

_SECTIONS = ("Args", "Attributes", "Examples")


def with_shared(own: str, shared: str) -> str:
    """`own`, with the entries of `shared` after those of its own arguments and attributes."""
    (opening, mine), (_, theirs) = _parsed(own), _parsed(shared)
    bodies = {name: mine.get(name, "") + theirs.get(name, "") for name in _SECTIONS}
    return "\n".join([opening, *(f"{name}:\n{body}" for name, body in bodies.items() if body)])


def _parsed(docstring: str) -> tuple[str, dict[str, str]]:
    opening, *rest = re.split(rf"(?m)^({'|'.join(_SECTIONS)}):\n", cleandoc(docstring))
    bodies = (body.rstrip() + "\n" for body in rest[1::2])
    return opening.rstrip() + "\n", dict(zip(rest[::2], bodies, strict=True))
