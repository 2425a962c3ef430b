import numpy as np
import pytest

import shrinkage as sk

FIT = "fit ols flats.csv --target price --json"


def test_the_error_on_a_test_file_is_weighted_and_skips_rows_without_a_target(run, flats):
    later = flats.assign(price=flats.price[::-1].to_numpy())
    later.assign(price=later.price.mask(later.index < 2)).to_csv("later.csv", index=False)
    ran = run(f"{FIT} --weights rooms --test later.csv")
    model, later = sk.LeastSquares().fit(flats, "price", "rooms"), later[2:]
    mse = np.average((later.price - model.predict(later)) ** 2, weights=later.rooms)
    expected = {"rows": 58, "mse": mse, "rmse": mse**0.5}
    assert ran.json["test"] == pytest.approx(
        expected | {"r2": model.score(later, "price", "rooms")}
    )
    assert "In the test file: Dropped 2 rows" in ran.err


def test_a_holdout_in_time_is_the_latest_rows(run, flats):
    flats.assign(day=range(60)).to_csv("flats.csv", index=False)
    found = run(f"{FIT} --time day --holdout 0.25").json
    r2 = sk.LeastSquares().fit(flats[:45], "price").score(flats[45:], "price")
    assert (found["rows"], found["test"]["rows"]) == (45, 15)
    assert found["test"]["r2"] == pytest.approx(r2)


@pytest.mark.parametrize("testing", ["--holdout 0.2", "--test flats.csv"])
def test_streaming_changes_no_test_error(run, flats, force, testing):
    many = flats.drop(columns="zone").sample(450, replace=True, random_state=0, ignore_index=True)
    many.loc[400, "area"] = np.nan  # late, so that the stream has to start again
    many.to_csv("flats.csv", index=False)
    loaded = run(f"{FIT} {testing}").json
    force("streaming", "small batches")
    assert run(f"{FIT} {testing}").json["test"] == pytest.approx(loaded["test"])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda table: table.drop(columns="price"), "no column 'price'"),
        (lambda table: table.drop(columns="zone"), "no column 'zone'"),
        (lambda table: table.assign(age=[*table.age[:-1], "old"]), "'old'"),
        (lambda table: table.assign(price=np.nan), "no row with a target"),
    ],
)
def test_a_bad_test_file_is_refused_before_the_fit(refused, flats, force, spoil, words):
    force("no fit")
    spoil(flats).to_csv("later.csv", index=False)
    assert words in refused(f"{FIT} --test later.csv")
