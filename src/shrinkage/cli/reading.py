"""Opening the inputs as the flags say."""

from argparse import Namespace
from collections.abc import Sequence

from shrinkage.files import Scan, scan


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
