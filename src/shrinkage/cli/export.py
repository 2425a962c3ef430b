"""The `export` command."""

import io
import sys
from argparse import Namespace
from typing import Any

from shrinkage.cli import spreadsheet
from shrinkage.cli.messages import Notices
from shrinkage.cli.outputs import check_outputs
from shrinkage.errors import SettingError
from shrinkage.model import rating
from shrinkage.model.adjusting import adjusted
from shrinkage.model.fitted import Model
from shrinkage.model.sql.query import to_sql
from shrinkage.model.storage import store


def export(args: Namespace, notices: Notices) -> None:
    if not (args.sql or args.table or args.save):
        raise SettingError("Give --sql DIALECT for a query, or --table FILE for a rating table.")
    is_file = args.table and not args.sql
    if is_file and not args.table.lower().endswith((".csv", ".xlsx")):
        raise SettingError(
            f"--table {args.table} must end in .csv or .xlsx. For a query, add --sql."
        )
    check_outputs(Namespace(table=args.table if is_file else None, save=args.save), [args.model])
    model = store.load(args.model)
    model = adjusted(model, dict(args.adjust)) if args.adjust else model
    query = args.sql and to_sql(model, (args.table or "data").split("."), args.sql)
    if is_file:
        spreadsheet.write(_rows(model, args), args.table)
        notices.say(f"Wrote the table {args.table!r}.")
    if args.save:
        store.save(model, args.save)
        notices.say(f"Saved the model as {args.save!r}.")
    if query:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")  # no letter of a level may change
        print(query)


def _rows(model: Model, args: Namespace) -> list[dict[str, Any]]:
    """The rating table, and for two classes the scorecard's points beside it."""
    rows = rating.rating_table(model, args.base)
    scale = {name: getattr(args, name) for name in ("points", "odds", "double")}
    if not rating.has_points(model):
        return rows
    card = {(x["column"], x["level"]): x["points"] for x in rating.scorecard(model, **scale)}
    return [row | {"points": card.get((row["column"], row["level"]), 0)} for row in rows]
