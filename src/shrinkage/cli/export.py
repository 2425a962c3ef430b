"""The `export` command."""

import io
import sys
from argparse import Namespace

from shrinkage.cli.messages import Notices
from shrinkage.model.sql.query import to_sql
from shrinkage.model.storage import store


def export(args: Namespace, notices: Notices) -> None:
    query = to_sql(store.load(args.model), args.table.split("."), args.sql)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # no letter of a level may change
    print(query)
