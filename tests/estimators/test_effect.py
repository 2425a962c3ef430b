"""One effect beside many controls."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import shrinkage as sh

RNG = np.random.default_rng(0)
X, (V, E) = RNG.standard_normal((1200, 6)), RNG.standard_normal((2, 1200))
DOSE = X[:, 0] + V
TABLE = pd.DataFrame(X).add_prefix("x").assign(dose=DOSE, y=0.5 * DOSE + 2 * X[:, 0] + E)


def test_it_is_near_least_squares_however_the_data_comes(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    plain, both = sh.LeastSquares(errors="robust").fit(TABLE, "y"), np.column_stack([X, DOSE])
    found = sh.effect(TABLE, "y", "dose")
    assert found.coef == pytest.approx(plain.coef_[-1], abs=0.3 * found.stderr)
    assert found.stderr == pytest.approx(plain.stderr_[-1], rel=0.05)
    assert (found.controls, found.lower < 0.5 < found.upper, found.pvalue < 1e-9) == (6, True, True)
    assert "no confounder is missing" in " ".join(found.summary().split())
    for given in (
        (sh.scan(tmp_path / "t.csv"), "y", "dose"),
        (TABLE.drop(columns="y"), TABLE.y, "dose"),
        (TABLE.drop(columns="dose"), "y", TABLE.dose),
        (TABLE, "y", TABLE.dose),
        (TABLE, TABLE.y, "dose"),
        (X, TABLE.y.to_numpy(), DOSE),
        (both, TABLE.y.to_numpy(), 6),
        (scipy.sparse.csr_array(both), TABLE.y.to_numpy(), -1),
    ):
        assert sh.effect(*given).coef == pytest.approx(found.coef, abs=1e-3)


def test_a_curve_confounds_the_lasso_and_not_an_additive_model():
    dose = X[:, 0] ** 2 + V
    table = TABLE.assign(dose=dose, y=0.5 * dose + X[:, 0] ** 2 + E)
    assert sh.effect(table, "y", "dose").lower > 0.9
    for estimator in sh.Additive(pairs=0), sh.GLM(formula="~ . + poly(x0, 2)"):
        assert sh.effect(table, "y", "dose", estimator=estimator).coef == pytest.approx(
            0.5, abs=0.1
        )


def test_groups_widen_the_error():
    shop = np.arange(1200) % 30
    table = TABLE.assign(dose=DOSE + 2 * V[shop], shop=shop)
    table["y"] = 0.5 * table.dose + 2 * E[shop] + E
    grouped = sh.effect(table, "y", "dose", groups="shop")
    assert (grouped.groups, grouped.controls) == (30, 6)
    assert grouped.stderr > 3 * sh.effect(table.drop(columns="shop"), "y", "dose").stderr


def test_two_levels_with_gaps():
    table = TABLE.assign(dose=np.where(DOSE > 0, "yes", "no"), y=(DOSE > 0) + X[:, 0] + E)
    table.loc[:4, "dose"], table.loc[10:20, "x3"] = None, np.nan
    found = sh.effect(table, "y", "dose")
    assert (found.rows, found.step) == (1195, "yes against no")
    plain = sh.LeastSquares(missing="mean").fit(table[5:], "y")
    assert found.coef == pytest.approx(plain.coef_[-1], abs=0.3 * found.stderr)


def test_it_says_when_the_controls_determine_the_treatment():
    with pytest.warns(sh.DataWarning, match="all but determine"):
        sh.effect(TABLE.assign(copy=DOSE + 0.01 * E), "y", "dose")


@pytest.mark.parametrize(
    ("table", "treatment", "options", "said"),
    [
        (TABLE, "y", {}, "the target"),
        (TABLE, "dos", {}, "dose"),
        (TABLE, 99, {}, "columns"),
        (TABLE, DOSE[:5], {}, "5 rows"),
        (TABLE, np.ones(1200), {}, "same in every row"),
        (TABLE, np.resize(list("abc"), 1200), {}, "two levels"),
        (TABLE[:10], "dose", {}, "20 rows"),
        (TABLE[["y", "dose"]], "dose", {}, "control"),
        (TABLE, "dose", {"estimator": "lasso"}, "Lasso"),
        (TABLE, "dose", {"estimator": sh.Lasso(family="poisson")}, "no family"),
        (TABLE, "dose", {"estimator": sh.Lasso(formula="y ~ .")}, "begin it"),
    ],
)
def test_a_mistake_is_named(table, treatment, options, said):
    with pytest.raises(sh.ShrinkageError, match=said):
        sh.effect(table, "y", treatment, **options)
