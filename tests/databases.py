"""A query on a table of Arrow's types, stored in each database's own.

PostgreSQL is tried where SHRINKAGE_TEST_POSTGRES names a server, as `.ci/with-postgres` does.
Sessions get a time zone and an order of dates that would show if a query depended on them.
"""

import csv
import io
import os
import sqlite3
import subprocess
from contextlib import closing
from datetime import date, time
from decimal import Decimal
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import shrinkage as sh

TABLE = 'my "rows"'
DIALECTS = ["sqlite", "duckdb", "postgresql"]
each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def selected(dialect, query, table):
    """The names of the query's columns, and the columns."""
    if not isinstance(table, pa.Table):
        table = pa.Table.from_pandas(table, preserve_index=False)
    run = {"sqlite": _in_sqlite, "duckdb": _in_duckdb, "postgresql": _in_postgresql}[dialect]
    names, rows = run(query, table)
    return names, [np.array(column, object) for column in zip(*rows, strict=True)]


def scored(dialect, model, table):
    """The columns that the model's query puts after the table's own."""
    names, columns = selected(dialect, model.to_sql(TABLE, dialect), table)
    return dict(list(zip(names, columns, strict=True))[table.shape[1] :])


def predicted(predict, table):
    """For each row, with NaN in those that are refused."""
    try:
        return list(predict(table))
    except sh.DataError:
        if (half := len(table) // 2) == 0:
            return [np.nan]
        return predicted(predict, table[:half]) + predicted(predict, table[half:])


def assert_same(found, wanted):
    """Row by row, so that one huge value cannot hide the others."""
    np.testing.assert_allclose(np.asarray(found, float), wanted, rtol=1e-9, atol=1e-9)


def assert_predicts_alike(dialect, model, table):
    assert_same(scored(dialect, model, table)["prediction"], predicted(model.predict, table))


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _rows(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def _in_sqlite(query, table):
    def stored(value):
        return str(value) if isinstance(value, date | time | Decimal) else value

    with closing(sqlite3.connect(":memory:")) as database:
        columns = ", ".join(map(_quoted, table.column_names))
        database.execute(f"CREATE TABLE {_quoted(TABLE)} ({columns})")
        insert = f"INSERT INTO {_quoted(TABLE)} VALUES ({', '.join('?' * table.num_columns)})"
        database.executemany(insert, (list(map(stored, row)) for row in _rows(table)))
        found = database.execute(query)
        return [each[0] for each in found.description], found.fetchall()


@cache
def _duckdb():
    return duckdb.connect(config={"threads": 1}).execute("SET TimeZone = 'Asia/Kathmandu'")


def _in_duckdb(query, table):
    _duckdb().register("source", table)
    _duckdb().execute(f"CREATE OR REPLACE TABLE {_quoted(TABLE)} AS FROM source")
    found = _duckdb().sql(query).to_arrow_table()
    return found.column_names, _rows(found)


def _postgresql_type(kind):
    if pa.types.is_decimal(kind):
        return "numeric"
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    types = {"double": "float8", "float": "float4", "int64": "int8", "bool": "boolean"}
    return (types | {"date32[day]": "date", "time64[us]": "time"}).get(str(kind), "text")


def _in_postgresql(query, table):
    if not (server := os.environ.get("SHRINKAGE_TEST_POSTGRES")):
        pytest.skip("there is no PostgreSQL server")
    columns = ", ".join(f"{_quoted(x.name)} {_postgresql_type(x.type)}" for x in table.schema)
    lines = "".join(
        ",".join("" if value is None else _quoted(str(value)) for value in row) + "\n"
        for row in _rows(table)
    )
    script = (
        f"CREATE TEMP TABLE {_quoted(TABLE)} ({columns});\n"
        f"COPY {_quoted(TABLE)} FROM STDIN CSV;\n{lines}\\.\n"
        f"ANALYZE {_quoted(TABLE)}; SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'SQL, DMY';\n"
        f"{query};"
    )
    command = ["psql", "-Xq", "--csv", "-v", "ON_ERROR_STOP=1", server]
    ran = subprocess.run(command, input=script.encode(), capture_output=True, check=False)
    assert not ran.returncode, ran.stderr
    names, *rows = csv.reader(io.StringIO(ran.stdout.decode(), newline=""))
    return names, ([value or None for value in row] for row in rows)
