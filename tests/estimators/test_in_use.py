"""A model in use: rows unlike those that it knows, and the reasons for a prediction."""

import numpy as np
import pandas as pd
import pytest
import routes
from tables import assert_close, correlated

import shrinkage as sh

pytestmark = pytest.mark.filterwarnings("error:Found .* far outside")


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"zone": rng.choice(list("abc"), 90), "area": rng.uniform(30, 150, 90)})
    table = table.assign(built=rng.integers(1900, 2020, 90), years=rng.uniform(1, 2, 90))
    signal = table.area + table.built / 2 + 50 * (table.zone == "b")
    return table.assign(price=(signal + rng.normal(0, 9, 90)).round())


@pytest.mark.parametrize("kind", [sh.Ridge, sh.KernelRidge])
@pytest.mark.parametrize("formula", [None, "~ zone + log(area) + spline(built)"])
def test_values_far_out_are_counted_by_column(kind, formula, houses, tmp_path):
    kind(formula=formula).fit(houses, "price").save(tmp_path / "model.json")
    model, new = sh.load(tmp_path / "model.json"), houses[:4].copy()
    model.predict(new.assign(built=2030))
    said = (
        r"3 values far outside.*2 in 'built' \(such as 19, against 19\d\d to 20\d\d\); 1 in 'area'"
    )
    with pytest.warns(sh.DataWarning, match=said):
        model.predict(new.assign(built=[19, 1950, 20000, 1960], area=[50, 60, 70, 8000]))


@pytest.mark.parametrize("route", ["dense", "sparse", "streamed"])
def test_a_sample_of_many_rows_flags_none_of_them(route):
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [rng.lognormal(size=50_000), rng.pareto(1, 50_000) * (np.arange(50_000) < 9)]
    )
    model = routes.fit(route, sh.Ridge(1), X, X[:, 0])
    routes.predict(route, model, X)
    with pytest.warns(sh.DataWarning, match="1 in 'x0'"):
        routes.predict(route, model, np.array([[1e4, 0]]))


@pytest.mark.parametrize("formula", [None, "~ spline(area) + built:zone"])
def test_the_parts_add_up_with_the_exposure(formula, houses):
    model = sh.Ridge(1, family="poisson", formula=formula).fit(houses, "price", exposure="years")
    found = model.explain(houses)
    units = ["area", "built", "zone"] if formula else ["zone", "area", "built"]
    assert found.columns == [*units, "(offset)"]
    assert_close(found.baseline + found.parts.sum(axis=1), model.linear_predictor(houses))
    assert np.abs(found.parts[:, :-1].mean(axis=0)).max() < 1e-12


def test_each_response_has_its_parts_and_a_kernel_none():
    X, Y = correlated(responses=2)
    found = (model := sh.Lasso(1).fit(X, Y)).explain(X)
    assert_close(found.parts, (X - X.mean(axis=0))[:, :, None] * model.coef_.T)
    assert_close(found.baseline, Y.mean(axis=0))
    with pytest.raises(sh.SettingError, match="kernel"):
        sh.KernelRidge(1, 1).fit(X, Y).explain(X)
