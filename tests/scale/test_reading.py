"""How often a stream is read, how much of it is held, and when it is refused."""

import tracemalloc
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from routes import frame
from sklearn.base import clone
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage.cli import main

each_format = pytest.mark.parametrize("suffix", ["parquet", "csv"])


@pytest.fixture
def small_machine(force):
    force("a machine of 100 MB")


@each_format
@pytest.mark.parametrize(
    "estimator",
    [
        *(sh.LeastSquares(), sh.BestSubset(), sh.Stepwise(), sh.Ridge(cv=10), sh.Ridge(3)),
        *(sh.BayesianRidge(), sh.Lasso(missing="mean"), sh.ElasticNet(), sh.PCR(), sh.PLS()),
    ],
    ids=str,
)
def test_clean_numbers_are_read_once(estimator, suffix, clean, written, rows_read):
    clone(estimator).fit(sh.scan(written(clean, suffix), batch_rows=100), "y")
    assert (sum(rows_read), max(rows_read)) == (len(clean), 100)


def test_compare_reads_once(clean, written, rows_read):
    sh.compare(sh.scan(written(clean), batch_rows=100), "y", cv=4)
    assert sum(rows_read) == len(clean)


def test_each_block_of_a_dask_array_is_computed_once():
    X, y = correlated(200, 4)
    computed = []

    def noted(block):
        computed.append(len(block))
        return block

    sh.Lasso().fit(da.from_array(X, (50, 4)).map_blocks(noted, meta=X[:0]), y)
    assert computed == [50] * 4


def test_text_and_gaps_cost_one_more_pass(messy, written, rows_read):
    table = sh.scan(written(messy), batch_rows=100, drop=["day"])
    sh.Lasso(missing="mean").fit(table, "y", "weight", "shop")
    assert sum(rows_read) == 2 * len(messy)


def test_leave_one_out_says_that_it_reads_again(clean, written, rows_read):
    with pytest.warns(sh.RereadWarning, match="again for leave-one-out") as caught:
        model = sh.Ridge().fit(sh.scan(written(clean), batch_rows=100), "y")
    assert (len(caught), sum(rows_read)) == (1, 2 * len(clean))
    assert "Read the data again" in str(model.summary())


def test_nearly_dependent_columns_say_that_they_read_again(clean, written):
    table = clean.assign(x5=clean.x0 + 1e-5 * clean.x5)
    with pytest.warns(sh.RereadWarning) as caught:
        model = sh.LeastSquares().fit(sh.scan(written(table), batch_rows=100), "y")
    assert "QR factorisation" in str(caught[0].message)
    assert_close(model.coef_, sh.LeastSquares().fit(table, "y").coef_)


@pytest.mark.parametrize(
    ("estimator", "way_out"), [(sh.Lasso(criterion="loo"), '"cv"'), (sh.KernelRidge(), "centers=")]
)
def test_what_needs_the_rows_in_memory_names_the_way_out(estimator, way_out, clean, written):
    with pytest.raises(sh.ShrinkageError, match=way_out):
        estimator.fit(sh.scan(written(clean), batch_rows=100), "y")


def test_ten_times_the_rows_take_no_more_memory(tmp_path):
    X, y = correlated(30_000, 10)
    frame(X).assign(y=y).to_parquet(tmp_path / "table.parquet")

    for copies in (3, 30):
        for copy in range(copies):
            (tmp_path / f"{copies}-{copy}.parquet").hardlink_to(tmp_path / "table.parquet")

    def peak(copies):
        tracemalloc.start()
        try:
            sh.Lasso([1]).fit(sh.scan(tmp_path / f"{copies}-*.parquet", batch_rows=15_000), "y")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(3)  # compiles
    # A peak depends on how the threads overlap, so both sides get as many batches to meet theirs.
    assert peak(30) < max(peak(3) for _ in range(10)) + X.nbytes


def test_the_command_line_streams_a_large_input(clean, written, rows_read, force, capsys):
    force("streaming past 1 kB")
    assert main(["fit", "ridge", written(clean), "--target", "y"]) == 0
    assert "Read the data again" in capsys.readouterr().err
    assert sum(rows_read) == 2 * len(clean)


def test_a_large_wide_file_is_loaded_since_its_summaries_are_larger(written, force):
    force("streaming past 1 kB")
    X, y = correlated(420, 450)
    got = sh.Ridge().fit(sh.scan(written(frame(X).assign(y=y))), "y")
    assert_close(got.coef_, sh.Ridge().fit(X, y).coef_)


@each_format
@pytest.mark.parametrize("batch_rows", [None, 50])
def test_a_truncated_file_stops_the_fit(suffix, batch_rows, clean, written):
    pattern = written(clean, suffix)
    path = Path(pattern.replace("*", "1"))
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b",", len(whole) // 2)])
    with pytest.raises(sh.ShrinkageError, match=f"part1.{suffix}"):
        sh.Lasso(missing="mean").fit(sh.scan(pattern, batch_rows=batch_rows), "y")


def test_a_file_cut_after_it_was_opened_stops_the_fit(clean, written):
    pattern = written(clean)
    table = sh.scan(pattern, batch_rows=50)
    clean[:10].to_parquet(pattern.replace("*", "2"))
    with pytest.raises(sh.FileError, match=r"part2\.parquet"):
        sh.Lasso().fit(table, "y")


@each_format
@pytest.mark.parametrize("change", [{"x3": "other"}, {"y": "price"}])
def test_a_file_with_other_columns_stops_the_fit(suffix, change, clean, written):
    pattern, odd = written(clean, suffix), clean.rename(columns=change)
    (odd.to_csv if suffix == "csv" else odd.to_parquet)(pattern.replace("*", "1"), index=False)
    with pytest.raises(sh.FileError, match=f"part1.{suffix} has other columns"):
        sh.Lasso().fit(sh.scan(pattern, batch_rows=50), "y")


def test_a_late_word_among_numbers_is_named(clean, written):
    table = clean.astype({"x2": object})
    table.loc[590, "x2"] = "broken"
    with pytest.raises(sh.DataError, match=r"part2\.csv, column 'x2', row 181: 'broken'"):
        sh.Lasso().fit(sh.scan(written(table, "csv"), batch_rows=50), "y")


def _written_with(value, row, table, folder):
    """Two Parquet files, with the value as it is in column x2: pandas would make NaN a null."""
    table = table.copy()
    table.loc[row, "x2"] = value
    cells = pa.table({name: table[name].to_numpy() for name in table})
    pq.write_table(cells[:400], folder / "part0.parquet")
    pq.write_table(cells[400:], folder / "part1.parquet")
    return table, str(folder / "part*.parquet")


@pytest.mark.parametrize("missing", ["error", "mean", "drop"])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_a_late_infinity_is_named_with_its_file(value, missing, clean, tmp_path):
    _, pattern = _written_with(value, 590, clean, tmp_path)
    with pytest.raises(sh.CellError, match=r"part1\.parquet, column 'x2', row 191: .* finite"):
        sh.Lasso(missing=missing).fit(sh.scan(pattern, batch_rows=50), "y")


@pytest.mark.parametrize("missing", ["mean", "drop"])
def test_a_stored_nan_is_a_gap(missing, clean, tmp_path, assert_same_fit):
    table, pattern = _written_with(np.nan, 590, clean, tmp_path)
    got = sh.Lasso(missing=missing).fit(sh.scan(pattern, batch_rows=50), "y")
    assert_same_fit(got, sh.Lasso(missing=missing).fit(table, "y"))


def test_a_gap_that_is_an_error_is_refused_without_reading_on(clean, tmp_path, rows_read):
    _, pattern = _written_with(np.nan, 70, clean, tmp_path)
    with pytest.raises(sh.DataError, match=r"'x2' is missing \(NaN\) in row 70"):
        sh.Lasso().fit(sh.scan(pattern, batch_rows=50), "y")
    assert sum(rows_read) < len(clean)


@pytest.mark.parametrize("row", [590, 591])  # one of each two rows is held out
def test_held_out_rows_are_checked_too(row, clean, tmp_path, force, capsys):
    force("streaming")
    flags = ["--target", "y", "--holdout", "0.5"]
    assert main(["fit", "lasso", _written_with(np.inf, row, clean, tmp_path)[1], *flags]) == 2
    assert f"part1.parquet, column 'x2', row {row - 399}" in capsys.readouterr().err
    assert main(["fit", "lasso", _written_with(np.nan, row, clean, tmp_path)[1], *flags]) == 0
    assert "Filled 1 missing cell" in capsys.readouterr().err


def test_text_that_starts_as_numbers_is_still_text(clean, written, assert_same_fit):
    table = clean.assign(grade=["1", "2"] * 50 + ["A", "B", "C", "D"] * 125)
    got = sh.Lasso().fit(sh.scan(written(table, "csv"), batch_rows=50), "y")
    assert_same_fit(got, sh.Lasso().fit(table, "y"))


@pytest.mark.usefixtures("small_machine")
@pytest.mark.parametrize("width", [500, 1100])
def test_too_wide_a_stream_is_refused_unread(width, tmp_path, rows_read):
    X, y = correlated(20, width)
    frame(X).assign(y=y).to_parquet(tmp_path / "wide.parquet")
    with pytest.raises(sh.TooLargeError, match=rf"{width:,} columns.*need \d+ MB.*in memory"):
        sh.Lasso().fit(sh.scan(tmp_path / "wide.parquet", batch_rows=10), "y")
    assert not rows_read


def test_too_wide_a_dask_array_is_refused_uncomputed():
    X = da.zeros((10**6, 10**6), chunks=(10**5, -1)).map_blocks(pytest.fail, meta=np.empty((0, 0)))
    with pytest.raises(sh.TooLargeError, match=r"1,000,000 columns.*GB.*fewer columns"):
        sh.Lasso().fit(X, np.zeros(10**6), groups=np.arange(10**6))


@pytest.mark.usefixtures("small_machine")
def test_a_million_levels_are_refused():
    numbers = np.arange(10**6)
    table = pa.table({"user": pa.array(numbers).cast(pa.string()), "y": numbers})
    with pytest.raises(sh.TooLargeError, match=r"'user' has 1,000,000 levels.*GB.*Drop it"):
        sh.Ridge().fit(table, "y")


@pytest.mark.usefixtures("small_machine")
def test_a_stream_of_ids_is_refused_before_its_end(tmp_path, rows_read):
    table = pd.DataFrame({"user": [f"u{row}" for row in range(50_000)], "y": 1.0})
    table.to_parquet(tmp_path / "ids.parquet")
    for source in (
        sh.scan(tmp_path / "ids.parquet", categorical=["user"], batch_rows=1000),
        dd.from_pandas(table, npartitions=5),
    ):
        with pytest.raises(sh.TooLargeError, match=r"'user' has [\d,]+ levels or more"):
            sh.Ridge().fit(source, "y")
    assert sum(rows_read) < len(table)
