"""The flags of the methods' own arguments, as the catalogue lists them."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from shrinkage.catalogue import METHODS, Flag, Takes
from shrinkage.cli import values
from shrinkage.errors import SettingError
from shrinkage.messages import flag

if TYPE_CHECKING:
    from shrinkage.methods.base import Method

_READERS: dict[Takes, tuple[Callable[[str], object], str]] = {
    "number": (values.number, "X"),
    "numbers": (values.numbers, "X"),
    "penalties": (values.penalties, "X"),
    "whole": (values.whole, "N"),
    "counts": (values.counts, "N"),
    "blocks": (values.blocks, "PAIRS"),
    "ranges": (values.ranges, "PAIRS"),
    "pairs": (values.crossed, "PAIRS"),
    "ways": (values.ways, "PAIRS"),
}


def add_method_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the method's own",
        "Left out, a penalty or size is tuned. One value is fitted as it is. A list\n"
        "(1,10,100), a range of counts (1-10) or a trailing comma (3,) is tuned over.",
    )
    for argument, owners in _owners().items():
        first = next(iter(owners.values()))
        spellings = dict.fromkeys([flag(argument), "--" + argument.replace("_", "-")])
        meanings: dict[str, list[str]] = {}
        for name, each in owners.items():
            meanings.setdefault(each.help, []).append(name)
        text = "; ".join(f"{', '.join(names)}: {meaning}" for meaning, names in meanings.items())
        add = partial(group.add_argument, *spellings, dest=argument, default=SUPPRESS, help=text)
        if first.takes == "switch":
            add(action="store_true")
        elif isinstance(first.takes, tuple):
            add(type=values.one_of(first.takes), metavar="NAME")
        else:
            read, placeholder = _READERS[first.takes]
            add(type=read, metavar=placeholder)


def method_of(args: Namespace, unit: Callable[[str], str] = str) -> "Method":
    """`unit` spells a column's name as the data does."""
    entry, known = METHODS[args.method], _owners()
    own = [each.argument for each in entry.flags]
    given = {name: value for name, value in vars(args).items() if name in known}
    if foreign := [flag(name) for name in given if name not in own]:
        takes = f"Its own flags are {', '.join(map(flag, own))}." if own else "It has no settings."
        raise SettingError(f"{args.method} does not take {' or '.join(foreign)}. {takes}")
    for name, value in given.items():
        if isinstance(value, dict):
            given[name] = {unit(key): each for key, each in value.items()}
        elif name == "pairs" and isinstance(value, list):
            given[name] = [tuple(map(unit, pair)) for pair in value]
    method: Method = entry.make(**given)
    return method


def _owners() -> dict[str, dict[str, Flag]]:
    """For each argument, the methods that take it."""
    owners: dict[str, dict[str, Flag]] = {}
    for name, entry in METHODS.items():
        for each in entry.flags:
            owners.setdefault(each.argument, {})[name] = each
    return owners
