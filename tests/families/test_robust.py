"""Huber's loss and quantiles: the optimum of the stated objective, however wild or tied y is."""

import dask.array as da
import numpy as np
import pytest
import routes
import scipy.sparse
from scipy.optimize import linprog

import shrinkage as sh
from shrinkage.solvers.simplex import at_once, simplex


def drawn(rows=150, columns=6, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns)) + random.standard_normal((rows, 1))
    return X * np.geomspace(0.1, 30, columns) + 2, X[:, :3] @ [3, -2, 1] + random.standard_t(
        2, rows
    )


def huber_miss(fit, X, y, delta, lam=0, ridge=0, weights=None, offset=0, factors=1):
    """The worst failure of the optimality conditions, as a share of the most that rows can pull."""
    weights = np.ones(len(y)) if weights is None else weights
    centred = X - np.average(X, axis=0, weights=weights)
    sds = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    pulls = weights * (y - offset - X @ fit.coef_ - fit.intercept_).clip(-delta, delta)
    theta, limits = fit.coef_ * sds, lam * factors
    gradient = 2 * pulls @ (centred / sds) - 2 * ridge * factors * theta
    misses = np.where(theta, abs(gradient - limits * np.sign(theta)), abs(gradient) - limits)
    return max(misses.max(), abs(pulls.sum())) / (2 * delta * weights.sum())


@pytest.mark.parametrize("route", routes.ROUTES)
@pytest.mark.parametrize("delta", [1.5, 1e-3])
def test_huber_on_every_route(route, delta, as_if_large):
    X, y = drawn()
    random = np.random.default_rng(1)
    weights, offset = random.uniform(0.2, 3, len(y)), random.normal(size=len(y))
    factors = np.array([1, 2, 0.5, 1, 0, 1])
    for kind, given, lam, ridge in (
        (sh.GLM, (), 0, 0),
        (sh.Ridge, (4 * delta,), 0, 4 * delta),
        (sh.ElasticNet, (9 * delta, delta), 9 * delta, delta),
    ):
        estimator = kind(*given, family=f"huber({delta})", scale="sd", penalty_factor=factors)
        fit = routes.fit(route, estimator, X, y, sample_weight=weights, offset=offset)
        assert huber_miss(fit, X, y, delta, lam, ridge, weights, offset, factors) < 1e-9


@pytest.mark.parametrize("shape", [(150, 6), (40, 90)])
def test_huber_tunes_alike_in_any_units(shape, as_if_large):
    X, y = drawn(*shape)
    plain, moved = (sh.Lasso(family="huber", cv=3).fit(X, each) for each in (y, 1e6 * y + 1e11))
    assert moved.coef_ == pytest.approx(1e6 * plain.coef_, rel=1e-3, abs=1e2)
    assert moved.tuning_.risk == pytest.approx(1e12 * plain.tuning_.risk, rel=1e-4)


def test_a_threshold_left_out_is_that_of_the_fits_own_residuals(tmp_path):
    X, y = drawn()
    y[:10] = 1e9
    fit = sh.GLM(family="huber").fit(X, y)
    delta = float(fit.family_[6:-1])
    assert delta == pytest.approx(1.345 * np.median(abs(y - fit.predict(X))) / 0.67449, rel=1e-4)
    assert fit.coef_[:2] * X.std(axis=0)[:2] == pytest.approx([4.2, -2.8], abs=0.6)
    assert routes.fit("streamed", sh.Ridge(1, family="huber"), X, y).family_ == fit.family_
    fit.save(tmp_path / "model.json")
    assert sh.load(tmp_path / "model.json").score(X, y) == fit.score(X, y)


def test_hubers_standard_errors():
    X, y = drawn()
    fit, Z = sh.GLM(family="huber(1.5)").fit(X, y), np.c_[np.ones(len(y)), X]
    errors, (n, k) = y - fit.predict(X), Z.shape
    within = np.mean(abs(errors) <= 1.5)
    variance = (errors.clip(-1.5, 1.5) ** 2).sum() / (n - k) / within**2
    variance *= (1 + k / n * (1 - within) / within) ** 2
    stderr = np.sqrt(variance * np.linalg.inv(Z.T @ Z).diagonal())
    assert np.r_[fit.intercept_stderr_, fit.stderr_] == pytest.approx(stderr)


@pytest.mark.parametrize("family", ["huber", "huber(2)", "quantile(0.9)"])
def test_a_constant_y(family):
    X, y = drawn(40)
    for kind in (sh.GLM, sh.Lasso, sh.PLS):
        fit = kind(family=family).fit(X, 0 * y + 7.25)
        assert fit.intercept_ == 7.25
        assert not fit.coef_.any()


def least(X, y, weights, share, lam, positive=False):
    """By SciPy's own linear programming."""
    (n, p), each = X.shape, scipy.sparse.eye(len(y))
    costs = np.r_[0, np.full(2 * p, lam), 2 * share * weights, 2 * (1 - share) * weights]
    A = scipy.sparse.hstack([np.ones((n, 1)), X, -X * (not positive), each, -each])
    return linprog(costs, A_eq=A, b_eq=y, bounds=[(None, None)] + [(0, None)] * 2 * (n + p)).fun


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("seed", range(16))
def test_quantiles_are_exact_on_tied_data(seed, force):
    if seed % 2:  # as if there were many rows and columns
        force("banded simplex")
    random = np.random.default_rng(seed)
    n, p = [(300, 5), (20, 40)][seed // 2 % 2]
    X = random.integers(0, 3, (n, p)).astype(float)
    X[:, -1] = X[:, 0]
    y = np.round(X[:, :2] @ [2, -1] + random.standard_t(2, n), seed % 3).clip(-1)
    weights, share = random.integers(1, 4, n), random.choice([0.1, 0.5, 0.75, 0.99])
    lams, positive = [*np.geomspace(n / 4, n / 300, 3), 0], seed > 11
    lasso = sh.Lasso(lams, family=f"quantile({share})", cv=2, scale="none", positive=positive)
    X = scipy.sparse.csr_array(X) if seed % 5 == 0 else X
    path = lasso.fit(X, y, sample_weight=weights).path_
    for lam, coef, intercept in zip(lams, path.coef, path.intercept, strict=True):
        errors = y - X @ coef - intercept
        reached = weights @ (2 * errors * (share - (errors < 0))) + lam * abs(coef).sum()
        assert reached == pytest.approx(least(X, y, weights, share, lam, positive), rel=1e-9)
        assert not np.any((coef != 0) & (abs(coef) < 1e-9))


@pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")
@pytest.mark.parametrize("most", [10_000, 5])
def test_a_quantile_path_checked_at_once_keeps_only_what_is_proved(most, monkeypatch):
    """With few pivots allowed they stop short, and the later lanes must be caught."""
    random, proofs, checked = np.random.default_rng(0), [], at_once._checked
    X = random.standard_normal((500, 40))
    y = X[:, :9].sum(axis=1) + random.standard_t(2, 500)
    pivot = simplex.pivot
    monkeypatch.setattr(simplex, "pivot", lambda *given: pivot(*given[:-1], most))
    monkeypatch.setattr(
        at_once, "_checked", lambda *a: proofs.append(found := checked(*a)) or found
    )
    lams = np.geomspace(300, 1, 25)
    path = sh.Lasso(lams, family="quantile(0.3)", cv=2, scale="none").fit(X, y).path_
    assert all(proved.all() for _, proved in proofs) == (most > 5)
    for lam, coef, intercept in zip(lams[::4], path.coef[::4], path.intercept[::4], strict=True):
        errors = y - X @ coef - intercept
        reached = np.sum(2 * errors * (0.3 - (errors < 0))) + lam * abs(coef).sum()
        assert reached == pytest.approx(least(X, y, np.ones(500), 0.3, lam), rel=1e-9)


def test_of_equally_good_quantiles_the_lowest_in_any_row_order():
    X, y = np.repeat([[0.0], [1.0]], 4, axis=0), np.array([1, 2, 3, 4, 10, 20, 30, 40.0])
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(8)
        fit = sh.GLM(family="quantile(0.5)").fit(X[order], y[order])
        assert fit.predict(X[[0, -1]]) == pytest.approx([2, 20])


def test_a_quantile_on_every_route(force):
    X, y = drawn()
    given, offset = {"family": "quantile(0.8)", "keep": [4], "cv": 3}, X[:, 5] / 30
    plain = sh.Lasso(**given).fit(X, y - offset)
    assert plain.path_.coef[0].nonzero()[0].tolist() == [4]
    assert np.count_nonzero(plain.path_.coef[3]) > 1
    fits = [routes.fit(route, sh.Lasso(**given), X, y, offset=offset) for route in routes.ROUTES]
    blocks = da.from_array(X, (40, 6)), da.from_array(y - offset, 70)
    for fit in (*fits, sh.Lasso(**given).fit(*blocks)):
        assert fit.tuning_.risk == pytest.approx(plain.tuning_.risk)
    force("no room")
    with pytest.raises(sh.TooLargeError, match="cannot be streamed, because"):
        sh.Lasso(**given).fit(*blocks)


def test_a_relaxed_quantile_is_the_plain_fit_to_its_columns():
    X, y = drawn()
    relaxed = sh.Lasso(20, relax=True, family="quantile(0.7)").fit(X, y)
    plain = sh.GLM(family="quantile(0.7)").fit(X[:, relaxed.selected_], y)
    assert 0 < len(relaxed.selected_) < 6
    assert relaxed.coef_[relaxed.selected_] == pytest.approx(plain.coef_)


def test_a_quantiles_standard_errors_are_near_the_theorys():
    X, noise = np.random.default_rng(0).standard_normal((2, 20_000))
    fit = sh.GLM(family="quantile(0.9)").fit(X[:, None], X + noise)
    assert fit.stderr_ == pytest.approx([0.3 / 0.17550 / 20_000**0.5], rel=0.1)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (sh.Ridge(family="quantile(0.9)"), "Ridge is not offered.*Lasso"),
        (sh.Lasso(family="quantile", criterion="alo"), "cannot be tuned by"),
        (sh.GLM(family="quantile(90)"), "between 0 and 1"),
        (sh.GLM(family="huber(0)"), "above 0"),
    ],
)
def test_refusals(estimator, words):
    with pytest.raises(sh.SettingError, match=words):
        estimator.fit(*drawn())


@pytest.mark.parametrize(
    ("family", "words"), [("huber", "no harder"), ("quantile(0.9)", "aims at")]
)
def test_compared_and_reported(family, words, tmp_path):
    X, y = drawn()
    comparison = sh.compare(X, y, family=family, cv=5)
    assert comparison.baseline.beaten
    assert len({comparison[name].family_ for name in comparison}) == 1
    comparison["lasso"].report(tmp_path / "page.html")
    assert words in (tmp_path / "page.html").read_text()
    ends = comparison["lasso"].predict_interval(X, 0.8)
    assert np.mean((ends[:, 0] <= y) & (y <= ends[:, 1])) == pytest.approx(0.8, abs=0.1)


def test_wild_rows_do_not_hide_what_the_columns_tell():
    X, y = drawn()
    y[:12] = 1e6
    comparison = sh.compare(X, y, family="huber", methods=["ridge"])
    assert comparison.baseline.beaten
    assert "no better" not in comparison["ridge"].summary()
