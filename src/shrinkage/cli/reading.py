"""Opening the inputs as the flags say."""

import re
from argparse import Namespace
from collections.abc import Sequence

from shrinkage.files import Scan, scan

_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)")


def opened(
    names: Sequence[str], args: Namespace, drop: Sequence[str] = (), categorical: Sequence[str] = ()
) -> Scan:
    return scan(
        names,
        drop=drop,
        categorical=categorical,
        sheet=args.sheet,
        encoding=args.encoding,
        separator=args.separator,
        decimal=args.decimal,
        skip=args.skip,
        na=args.na,
        date_order=args.date_order,
        first_year=args.first_year,
    )


def column_or_number(table: Scan, text: str | None) -> str | float | None:
    """An offset or an exposure may be one number for every row."""
    return float(text) if text and _NUMBER.fullmatch(text) and text not in table.columns else text
