"""Each spectrum is treated as it would be by hand, on every route and in the saved model."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from routes import ROUTES, fit
from scipy.signal import detrend, savgol_filter
from sklearn.pipeline import make_pipeline
from tables import assert_close

import shrinkage as sh


def spectra(rows=90, seed=0):
    """Two peaks, scattered by a factor and a baseline."""
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, 40)
    y = rng.uniform(0, 1, rows)
    peaks = np.exp(-(((x - 0.3) / 0.1) ** 2)) + np.outer(y, np.exp(-(((x - 0.7) / 0.1) ** 2)))
    X = rng.uniform(0.3, 3, (rows, 1)) * peaks + rng.standard_normal((rows, 1))
    return X + 0.01 * rng.standard_normal(X.shape), y


X, Y = spectra()
NEW = spectra(10, seed=1)[0]
TABLE = pd.DataFrame(X).add_prefix("nm").assign(lab=np.tile(["a", "b", "c"], 30), y=Y)


def snv(rows):
    return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, ddof=1, keepdims=True)


def msc(rows, training=X):
    slopes, levels = np.polyfit(training.mean(axis=0), rows.T, 1)
    return (rows - levels[:, None]) / slopes[:, None]


def without_a_parabola(rows):
    return np.array([row - np.polyval(np.polyfit(range(40), row, 2), range(40)) for row in rows])


BY_HAND = {
    "snv": snv,
    "msc": msc,
    "detrend": without_a_parabola,
    "detrend(1)": detrend,
    "savgol(7)": lambda rows: savgol_filter(rows, 7, 2),
    "snv,savgol(11,2,1)": lambda rows: savgol_filter(snv(rows), 11, 2, 1),
    "detrend(1), msc": lambda rows: msc(detrend(rows), detrend(X)),
}


@pytest.mark.parametrize("steps", BY_HAND)
@pytest.mark.parametrize("route", ROUTES)
def test_the_steps_are_the_usual_ones(route, steps, tmp_path):
    fit(route, sh.Ridge(0.1, scale="none", preprocess=steps), X, Y).save(tmp_path / "m.json")
    model, by_hand = sh.load(tmp_path / "m.json"), BY_HAND[steps]
    plain = sh.Ridge(0.1, scale="none").fit(by_hand(X), Y)
    assert_close(model.coef_, plain.coef_, 1e-8)
    new = pd.DataFrame(NEW, columns=getattr(model, "feature_names_in_", None))
    new = new if hasattr(model, "feature_names_in_") else NEW
    assert_close(model.predict(new), plain.predict(by_hand(NEW)), 1e-8)
    assert_close(model.predict(new[3:4]), model.predict(new)[3:4], 1e-12)


@pytest.mark.parametrize(
    ("model", "step", "by_hand"),
    [
        (sh.PLS(3), "msc", msc(X)),
        (sh.PLS(3, formula="y ~ ."), "msc", msc(X)),
        (sh.Additive(pairs=0), "savgol(5, 2, 1)", savgol_filter(X, 5, 2, deriv=1)),
    ],
)
def test_text_stays_beside_the_spectrum_in_files_and_on_dask(model, step, by_hand, tmp_path):
    treated = TABLE.copy()
    treated.iloc[:, :40] = by_hand
    wanted = model.fit(treated, "y").predict(treated)
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    for rows in TABLE, sh.scan(tmp_path / "t.csv", batch_rows=25), dd.from_pandas(TABLE, 2):
        assert_close(model.set_params(preprocess=[step]).fit(rows, "y").predict(rows), wanted, 1e-5)
    assert f"first treated by {step}" in " ".join(model.summary().split())


def test_compare_chooses_between_treatments():
    methods = [sh.PLS(), sh.PLS(preprocess=["snv"]), sh.Ridge(preprocess="snv")]
    found = sh.compare(X, Y, methods=methods, cv=4)
    by_hand = sh.compare(snv(X), Y, methods=["pls", "ridge"], cv=4)
    assert_close([row["risk"] for row in found.table[1:]], [row["risk"] for row in by_hand.table])
    assert found.best != "pls"
    assert "pls-2 treats each spectrum by snv." in found.notes
    assert_close(found["pls-2"].predict(NEW), by_hand["pls"].predict(snv(NEW)))


def test_a_gap_is_refused_or_its_row_dropped():
    gappy = X.copy()
    gappy[4, 7] = np.nan
    with pytest.raises(sh.DataError, match=r"'x7'.*must be whole"):
        sh.PLS(2, preprocess="snv", missing="mean").fit(gappy, Y)
    model = sh.PLS(2, preprocess="msc", missing="drop").fit(gappy, Y)
    assert_close(
        model.coef_, sh.PLS(2, preprocess="msc").fit(np.delete(X, 4, 0), np.delete(Y, 4)).coef_
    )
    with pytest.raises(sh.DataError, match="must be whole"):
        model.predict(gappy)
    with pytest.raises(sh.SettingError, match="preprocess cannot be put in SQL"):
        model.to_sql("t")


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        (["svn"], "no step 'svn'"),
        (["savgol"], "a window, a degree"),
        (["savgol(10, 2)"], "odd window"),
        (["savgol(5, 1, 2)"], "no larger than the degree"),
        (["savgol(41)"], "needs 41 numeric inputs"),
        (["snv(2)"], "no argument"),
        (3, "must be like"),
    ],
)
def test_a_wrong_step_is_named(steps, said):
    with pytest.raises(sh.SettingError, match=said):
        sh.PLS(preprocess=steps).fit(X, Y)


@pytest.mark.parametrize("make", [sh.PCR, sh.PLS])
def test_the_scores_feed_a_pipeline(make):
    model = make(3, preprocess="snv").set_output(transform="pandas")
    scores = model.fit_transform(X, Y)
    assert list(scores) == [f"{make.__name__.lower()}{place}" for place in range(3)]
    chained = make_pipeline(model, sh.LeastSquares()).fit(X, Y)
    assert_close(chained.predict(NEW), model.predict(NEW))
