import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import shrinkage
from shrinkage.report.plots.kinds import suitable

ESTIMATORS = [
    shrinkage.Stepwise(criterion="bic"),
    shrinkage.Ridge([0, 1, 10, np.inf]),
    shrinkage.Ridge(df=[1, 3, 5]),
    shrinkage.BayesianRidge(),
    shrinkage.Lasso([1e9, 1e10]),
    shrinkage.ElasticNet(cv=3),
    shrinkage.PCR(0),
    shrinkage.PCR(1),
    shrinkage.PLS(cv=3),
    shrinkage.KernelRidge(),
]


def line(ax, label):
    return next(each for each in ax.lines if each.get_label() == label)


@pytest.mark.filterwarnings("error::UserWarning", "ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("responses", [1, 2])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_loaded_model_summarises_and_plots(estimator, responses, table, tmp_path):
    X, y = table
    estimator.fit(X, y if responses == 1 else np.column_stack([y, X["a"] + y**2 / 50]))
    estimator.save(tmp_path / "model.json")
    loaded = shrinkage.load(tmp_path / "model.json")
    assert loaded.summary() == estimator.summary()
    for kind in suitable(loaded._fitted()):
        ax = Figure().add_subplot()
        assert loaded.plot(kind, ax, response=responses - 1) is ax
        assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all()


@pytest.mark.parametrize("against", ["lam", "df", "norm"])
def test_the_path_passes_through_the_fit_at_the_mark(against, comparison, table, ax):
    fit = comparison["lasso"]
    fit.plot("path", ax, against=against)
    (x, y), mark = ax.lines[0].get_data(), ax.lines[-1].get_xdata()[0]
    assert mark == pytest.approx({"lam": fit.lam_, "df": fit.df_, "norm": fit.bound_}[against])
    assert x[fit.tuning_.chosen] == mark
    assert y[fit.tuning_.chosen] == pytest.approx(fit.coef_[1] * table[0]["wide"].std(ddof=0))


def test_of_thousands_of_lines_only_the_important_are_named(wide, ax):
    shrinkage.Ridge().fit(*wide).plot("path", ax)
    names = [text.get_text() for text in ax.texts]
    assert "x1234" in names
    assert len(names) <= 9


def test_the_risk_curve_marks_both_rules(table, ax):
    least, simplest = (shrinkage.Ridge(rule=rule).fit(*table) for rule in ("min", "1se"))
    simplest.plot("risk", ax)
    assert line(ax, "least").get_xdata()[0] == least.lam_
    assert line(ax, "1se rule").get_xdata()[0] == simplest.lam_ > least.lam_


def test_zero_and_infinity_have_a_place_on_the_penalty_axis(ax):
    X = np.random.default_rng(0).normal(size=(20, 4))
    risk = shrinkage.ridge_risk(X, np.ones(4), 1.0, [10, 0, np.inf, 1])
    risk.plot(ax)
    assert {"0", "∞"} <= {tick.get_text() for tick in ax.get_xticklabels()}
    assert line(ax, "their sum").get_ydata() == pytest.approx(risk.risk[[1, 3, 0, 2]])


def test_least_squares_intervals_are_student_s(comparison, table, ax):
    fit = comparison["ols"]
    (low, _), (high, _) = fit.plot("coef", ax).collections[0].get_segments()[0]
    reach = stats.t.ppf(0.975, 80 - 8) * fit.stderr_[1] * table[0]["wide"].std(ddof=0)
    assert (high - low) / 2 == pytest.approx(reach)


def test_shrinkage_factors_sum_to_the_degrees_of_freedom(comparison, ax):
    bars = comparison["ridge"].plot("shrinkage", ax).patches
    assert sum(bar.get_height() for bar in bars) == pytest.approx(comparison["ridge"].df_)


def test_the_subset_grid_has_as_many_marks_as_the_size(comparison, ax):
    sizes = comparison["subset"].plot("subsets", ax).collections[-1].get_offsets()[:, 0]
    assert np.bincount(sizes.astype(int)).tolist() == list(range(7))


def test_a_method_is_tied_just_when_its_interval_reaches_zero(table, ax):
    comparison = shrinkage.compare(*table, methods=["ols", "ridge", shrinkage.PCR(1)], cv=5)
    tied, worse = comparison.plot(ax).collections
    assert tied.get_segments()[0][0, 0] <= 0 < worse.get_segments()[0][0, 0]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_are_not_read_as_mathematics(awkward, ax):
    awkward["ridge"].plot("path", ax).figure.savefig(io.BytesIO())
    assert {"_private", r"cost \$\frac{ in \$"} <= {text.get_text() for text in ax.texts}


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("pie", {}, "no 'pie' plot. This model has 'coef', 'effect'"),
        ("scores", {}, "needs PCR or PLS"),
        ("path", {"against": "size"}, "against 'lam', 'df', 'norm'"),
        ("coef", {"against": "df"}, "takes 'response', not 'against'"),
        ("coef", {"response": "prices"}, "Did you mean 'price'"),
        ("coef", {"response": 1}, "no response 1"),
    ],
)
def test_refusals_name_the_choices(kind, options, message, comparison, ax):
    with pytest.raises(shrinkage.SettingError, match=message):
        comparison["lasso"].plot(kind, ax, **options)


def test_a_spectrum_s_coefficients_are_one_curve(ax):
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 4)) @ np.sin(np.outer([1, 2, 3, 4], np.linspace(0.1, 3, 200)))
    fit = shrinkage.Ridge(1).fit(X, X[:, 50])
    curve = fit.plot("coef", ax).lines[-1]
    assert curve.get_ydata() == pytest.approx(fit.coef_ * X.std(axis=0))


def test_the_foremost_lines_of_a_path_differ_without_colour(comparison, ax):
    lines = comparison["ridge"].plot("path", ax).lines
    assert len({line.get_linestyle() for line in lines[:3]}) == 3
