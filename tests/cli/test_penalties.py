"""The structured penalties on the command line."""

import pytest

import shrinkage as sh


@pytest.mark.parametrize(
    ("flags", "estimator"),
    [
        (
            "group --blocks AREA=size,age=size --lasso-share 0.2 --lam 900",
            sh.GroupLasso(900, {"area": "size", "age": "size"}, 0.2),
        ),
        ("mcp --gamma 2 --lam 900", sh.MCP(900, 2)),
        ("scad --lam 900", sh.SCAD(900)),
        ("lasso --adaptive --lam 900", sh.Lasso(900, adaptive=True)),
        (
            "ridge --limits area=:1,age=0: --lam 3",
            sh.Ridge(3, limits={"area": (None, 1), "age": (0, None)}),
        ),
        ("bayes --blocks columns", sh.BayesianRidge(blocks="columns")),
    ],
)
def test_it_fits_as_python_does(run, flats, flags, estimator):
    table = flats[["area", "age", "zone", "price"]]
    table.to_csv("few.csv", index=False)
    method, rest = flags.split(" ", 1)
    found = run(f"fit {method} few.csv --target price {rest} --json").json
    assert list(found["coef"].values()) == pytest.approx(estimator.fit(table, "price").coef_)


def test_they_are_compared(run, flats):
    found = run("compare flats.csv --target price --methods group,mcp,scad --cv 3 --json").json
    assert list(found["models"]) == ["group", "mcp", "scad"]


def test_a_range_needs_a_colon(refused, flats):
    assert "like price=:0" in refused("fit lasso flats.csv --target price --limits area=0")
