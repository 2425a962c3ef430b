"""What differs from one database to another."""

from shrinkage.errors import SettingError, suggestion
from shrinkage.messages import Argument
from shrinkage.model.sql.dialects.base import Dialect
from shrinkage.model.sql.dialects.duckdb import DuckDB
from shrinkage.model.sql.dialects.postgresql import PostgreSQL
from shrinkage.model.sql.dialects.sqlite import SQLite

DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}


def dialect_named(name: str) -> Dialect:
    own = {"postgres": "postgresql"}.get(str(name).lower(), str(name).lower())
    if own not in DIALECTS:
        advice = suggestion(own, list(DIALECTS))
        raise SettingError("There is no ", Argument("dialect"), f" {name!r}. {advice}")
    return DIALECTS[own]
