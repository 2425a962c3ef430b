"""Kinds of fault that other tools have had, each ruled out for every estimator and route."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import scipy.sparse
from routes import IN_MEMORY, ROUTES, fit, frame, predict, presented
from sklearn.base import clone
from tables import assert_close, correlated, lasso_miss, weights_for

import shrinkage as sh

X = np.array(
    [[1, 0, 2], [2, 1, 0], [3, 0, 1], [4, 2, 0], [5, 0, 3], [6, 3, 1], [7, 1, 0], [8, 0, 2]], float
)
y = np.array([3, 4, 7, 6, 13, 10, 13, 18], float)
w = np.array([1, 2, 1, 3, 1, 1, 2, 4])
BIG_X, BIG_Y = correlated(40, 5)
FOLDS = np.arange(40) % 4

TUNED = [
    *(sh.LeastSquares(), sh.BestSubset(), sh.Stepwise(), sh.Stepwise(direction="backward")),
    *(sh.Ridge(), sh.BayesianRidge(), sh.Lasso(), sh.ElasticNet(), sh.PCR(), sh.PLS()),
    sh.KernelRidge(),
]
FIXED = [
    *(sh.LeastSquares(), sh.BestSubset(2), sh.Stepwise(2), sh.Stepwise(2, direction="backward")),
    *(sh.Ridge(1), sh.BayesianRidge(2, 1), sh.Lasso(8), sh.ElasticNet(4, 1), sh.PCR(2), sh.PLS(2)),
    sh.KernelRidge(1, 0.1),
]


def over(estimators, routes=ROUTES):
    """Kernel ridge needs its rows in memory."""
    pairs = [
        pytest.param(each, route, id=f"{each}-{route}")
        for each in estimators
        for route in routes
        if not (route == "streamed" and isinstance(each, sh.KernelRidge))
    ]
    return pytest.mark.parametrize(("estimator", "route"), pairs)


each_route = pytest.mark.parametrize("route", ROUTES)
each_fixed = pytest.mark.parametrize("estimator", FIXED, ids=str)


def fitted(route, estimator, X, y, new=None, **roles):
    return predict(route, fit(route, clone(estimator), X, y, **roles), X if new is None else new)


@each_route
@pytest.mark.parametrize(
    ("estimator", "coef"),
    [
        (sh.Ridge(1), (1.979215, -0.918707, 0.739492)),
        (sh.Lasso(8), (1.918021, -0.667801, 0.520275)),
        (sh.ElasticNet(8, 0), (1.918021, -0.667801, 0.520275)),
        (sh.ElasticNet(0, 1), (1.979215, -0.918707, 0.739492)),
        (sh.BayesianRidge(3, 3), (1.979215, -0.918707, 0.739492)),
        (sh.Ridge(0), (2.036324, -1.041253, 0.745848)),
        (sh.Lasso(0), (2.036324, -1.041253, 0.745848)),
        (sh.LeastSquares(), (2.036324, -1.041253, 0.745848)),
    ],
)
def test_the_penalty_is_the_stated_one(route, estimator, coef):
    model = fit(route, clone(estimator).set_params(scale="none"), X, y)
    assert model.coef_ == pytest.approx(coef, abs=1e-6)


@each_route
@pytest.mark.parametrize("ridge_lam", [0, 3])
@pytest.mark.parametrize("lam", [1e-3, 1, 100])
@pytest.mark.parametrize("shape", [(60, 12), (20, 50)])
def test_the_lasso_meets_its_optimality_conditions(route, shape, lam, ridge_lam):
    X, y = correlated(*shape)
    X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
    weights = weights_for(y)
    model = fit(route, sh.ElasticNet(lam, ridge_lam, scale="none"), X, y, sample_weight=weights)
    assert lasso_miss(model, X, y, weights) < 1e-9


@each_route
def test_tied_columns_enter_together(route):
    model = fit(route, sh.Lasso(2, scale="none", fit_intercept=False), np.eye(2), [4.0, 4.0])
    assert model.coef_ == pytest.approx([3, 3])


@over(TUNED)
@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_units_change_only_the_units(estimator, route, factor):
    want = fitted(route, estimator, BIG_X, BIG_Y)
    assert_close(fitted(route, estimator, BIG_X, BIG_Y * factor) / factor, want, 1e-8)
    assert_close(fitted(route, estimator, BIG_X * [1, factor, 1, 1, 1], BIG_Y), want, 1e-8)


@over(TUNED)
def test_the_intercept_is_free(estimator, route):
    model = fit(route, clone(estimator), BIG_X, BIG_Y)
    want = predict(route, model, BIG_X)
    assert_close(fitted(route, estimator, BIG_X, BIG_Y + 1000) - 1000, want, 1e-8)
    shifted = fit(route, clone(estimator), BIG_X + 1e4, BIG_Y)
    assert_close(predict(route, shifted, BIG_X + 1e4), want, 1e-8)
    assert_close(
        shifted.predict_interval(presented(route, BIG_X + 1e4), 0.9),
        model.predict_interval(presented(route, BIG_X), 0.9),
        1e-8,
    )


@over([*FIXED, *TUNED])
def test_without_an_intercept_every_route_sees_the_columns_as_they_are(estimator, route):
    X = np.column_stack([BIG_X + 500 * np.eye(5)[0], np.full(40, 3.0)])
    through_zero = clone(estimator).set_params(fit_intercept=False)
    want = fitted("dense", through_zero, X, BIG_Y)
    assert_close(fitted(route, through_zero, X, BIG_Y), want, 1e-8)


@over(TUNED[:-1])
def test_the_coefficients_are_the_model(estimator, route):
    model = fit(route, clone(estimator), BIG_X, BIG_Y)
    assert_close(model.intercept_ + BIG_X @ model.coef_.T, predict(route, model, BIG_X), 1e-14)
    assert model.rss_ == pytest.approx(np.sum((BIG_Y - predict(route, model, BIG_X)) ** 2))


@each_route
def test_the_intercept_of_pls_is_in_the_users_units(route):
    assert fit(route, sh.PLS(2, scale="sd"), X, y).intercept_ == pytest.approx(-0.466976, abs=1e-6)


@over([sh.PCR(4), sh.PLS(4)])
def test_components_past_the_rank_give_least_squares(estimator, route):
    with pytest.warns(sh.RankWarning, match="past the rank"):
        got = fitted(route, estimator, np.column_stack([X, X[:, 0] + X[:, 1]]), y)
    assert_close(got, sh.LeastSquares().fit(X, y).predict(X))


@over(TUNED)
def test_a_zero_weight_is_a_dropped_row(estimator, route):
    weights = weights_for(BIG_Y) * (np.arange(40) % 7 > 0) * (FOLDS != 2)  # one fold has no weight
    rows, wild = weights > 0, np.where(weights > 0, BIG_Y, 1e12)
    whole, part = (clone(estimator).set_params(cv=cv) for cv in (FOLDS, FOLDS[rows]))
    assert_close(
        fitted(route, whole, BIG_X, wild, sample_weight=weights),
        fitted(route, part, BIG_X[rows], BIG_Y[rows], BIG_X, sample_weight=weights[rows]),
    )


@over(FIXED)
def test_a_whole_weight_is_a_repeated_row(estimator, route):
    repeated = fitted(route, estimator, X.repeat(w, axis=0), y.repeat(w), X)
    assert_close(fitted(route, estimator, X, y, sample_weight=w), repeated)


@over(TUNED)
def test_the_scale_of_the_weights_does_not_matter(estimator, route):
    one, other = (
        fitted(route, estimator, BIG_X, BIG_Y, sample_weight=size * weights_for(BIG_Y))
        for size in (1, 1e-6)
    )
    assert_close(one, other, 1e-8)


@each_route
def test_weighted_ridge(route):
    model = fit(route, sh.Ridge(1, scale="none"), X, y, sample_weight=w)
    assert model.coef_ == pytest.approx((1.986286, -1.023396, 0.761431), abs=1e-6)


@over(FIXED)
@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.float32])
def test_number_types_fit_as_float64(estimator, route, dtype):
    large = 30 * X  # its squares overflow uint8
    got = fitted(route, estimator, large.astype(dtype), y.astype(dtype))
    assert_close(got, fitted(route, estimator, large, y), 1e-12)


@over(FIXED)
def test_booleans_fit_as_float64(estimator, route):
    flags = BIG_X > BIG_X.mean(axis=0)
    assert_close(
        fitted(route, estimator, flags, BIG_Y), fitted(route, estimator, 1.0 * flags, BIG_Y)
    )


@each_route
def test_leave_one_out_of_whole_numbers(route):
    model = fit(route, sh.Ridge([1], scale="none"), X.astype(int), y.astype(int))
    assert model.tuning_.risk == pytest.approx([0.802815], abs=1e-6)


@over(TUNED, ["dense", "wide"])
def test_memory_layout_does_not_matter(estimator, route, tmp_path):
    np.save(tmp_path / "X.npy", BIG_X)
    layouts = [
        np.asfortranarray(BIG_X),
        BIG_X.repeat(2, axis=1)[:, ::2],
        BIG_X[::-1].copy()[::-1],
        np.load(tmp_path / "X.npy", mmap_mode="r"),
    ]
    want, read_only_y = fitted(route, estimator, BIG_X, BIG_Y), np.frombuffer(BIG_Y.tobytes())
    for layout in layouts:
        assert_close(fitted(route, estimator, layout, read_only_y), want, 1e-10)


@over(TUNED, IN_MEMORY)
def test_a_model_and_its_inputs_leave_each_other_alone(estimator, route):
    inputs = BIG_X.copy(), BIG_Y.copy(), weights_for(BIG_Y)
    model = fit(route, clone(estimator), *inputs[:2], sample_weight=inputs[2])
    for given, original in zip(inputs, (BIG_X, BIG_Y, weights_for(BIG_Y)), strict=True):
        assert np.array_equal(given, original)
    before = predict(route, model, BIG_X), pickle.dumps(model)
    for given in inputs:
        given.fill(7)
    assert np.array_equal(predict(route, model, BIG_X), before[0])
    assert np.array_equal(model.path_.coef, pickle.loads(before[1]).path_.coef)


@each_fixed
@pytest.mark.parametrize("shape", [(40, 5), (12, 11)])
def test_every_sparse_form_fits_as_the_dense_matrix(estimator, shape):
    X, y = correlated(*shape)
    X[np.abs(X) < 2] = 0
    rows, columns = (np.tile(index[::-1], 2) for index in X.nonzero())
    halves = X[rows, columns] / 2  # each entry twice, and out of order
    order = np.argsort(rows, kind="stable")
    starts = np.searchsorted(rows[order], np.arange(len(X) + 1))
    forms = [
        scipy.sparse.coo_matrix((halves, (rows, columns)), X.shape),
        scipy.sparse.csr_array((halves[order], columns[order], starts), X.shape),
        scipy.sparse.csc_matrix(X),
        scipy.sparse.lil_array(X),
    ]
    want = clone(estimator).fit(X, y).predict(X)
    for form in forms:
        assert_close(clone(estimator).fit(form, y).predict(form), want)
    assert forms[1].nnz == len(halves)


@over(TUNED[:-1], ["dense", "sparse", "sparse rows"])
def test_tall_data_makes_no_square_of_its_rows(estimator, route):
    X, y = correlated(5000, 3)
    fit(route, clone(estimator), X[:50], y[:50])  # compiling is slow while memory is traced
    tracemalloc.start()
    fit(route, clone(estimator), X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 / 4


@each_route
def test_the_grid_follows_the_data(route):
    risks = [
        fit(route, sh.Ridge(scale="none"), X / unit, y).tuning_.risk.min() for unit in (1, 1000)
    ]
    assert risks[0] == pytest.approx(risks[1], rel=1e-9)
    assert risks[0] == pytest.approx(0.6945, abs=1e-3)


@each_route
def test_held_out_rows_are_not_seen_in_training(route):
    wild = X.copy()
    wild[-1, -1] = 200
    model = fit(route, sh.Lasso([8], scale="sd", cv=np.arange(8) // 2), wild, y)
    assert model.tuning_.risk == pytest.approx([4364.17], abs=0.005)


@each_route
def test_the_subset_search_is_exact(route):
    X = np.array([(2, 1, 1, 0, 2, 3), (1, 3, 2, 3, 3, 1), (0, 3, 1, 0, 3, 4), (4, 0, 4, 0, 3, 4)]).T
    y = [1, 3, 3, 1, 7, 5]
    best = fit(route, sh.BestSubset(2), X, y)
    assert (best.rss_, *best.coef_.nonzero()[0]) == pytest.approx((4.046512, 0, 1))
    for direction in ("forward", "backward"):
        greedy = fit(route, sh.Stepwise(2, direction=direction), X, y)
        assert (greedy.rss_, *greedy.coef_.nonzero()[0]) == pytest.approx((7.869919, 2, 3))


@over(FIXED, ["frame", "streamed"])
def test_columns_are_found_by_name(estimator, route):
    model, table = fit(route, clone(estimator), X, y), frame(X)
    shuffled = table[["x2", "x0", "x1"]].assign(note="new", x3=1.0)
    assert_close(model.predict(shuffled), model.predict(table), 1e-14)


@over(FIXED)
def test_a_rows_prediction_is_its_own(estimator, route):
    model = fit(route, clone(estimator), X, y)
    alone = [predict(route, model, row[None])[0] for row in X]
    assert_close(alone, predict(route, model, X), 1e-13)


@over(TUNED)
def test_predictions_have_the_shape_of_y(estimator, route):
    flat, column = (fit(route, clone(estimator), BIG_X, y) for y in (BIG_Y, BIG_Y[:, None]))
    assert_close(predict(route, column, BIG_X), predict(route, flat, BIG_X)[:, None], 1e-12)
    assert flat.predict_interval(presented(route, BIG_X), 0.9).shape == (40, 2)
    assert column.predict_interval(presented(route, BIG_X), 0.9).shape == (40, 1, 2)


@over(TUNED)
def test_a_fitted_model_pickles(estimator, route):
    model = fit(route, clone(estimator), BIG_X, BIG_Y)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(predict(route, copy, BIG_X), predict(route, model, BIG_X))
    assert clone(copy).get_params() == estimator.get_params()


def _predictions(estimator):
    X, y = correlated(3000, 30 if not isinstance(estimator, sh.KernelRidge) else 3)
    rows = 200 if isinstance(estimator, sh.KernelRidge) else None  # the rest start their threads
    return clone(estimator).fit(X[:rows], y[:rows]).predict(X[:5])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_run_under_threads_fork_and_joblib():
    want = [_predictions(estimator) for estimator in TUNED]
    with ThreadPoolExecutor(4) as threads:
        assert_close(list(threads.map(_predictions, TUNED)), want)
    with multiprocessing.get_context("fork").Pool(2) as forks:
        assert_close(forks.map_async(_predictions, TUNED).get(timeout=300), want)
    jobs = (joblib.delayed(clone(each).fit)(BIG_X, BIG_Y) for each in TUNED)
    for model in joblib.Parallel(2)(jobs):
        assert_close(model.predict(BIG_X), clone(model).fit(BIG_X, BIG_Y).predict(BIG_X))


def _with(values, value):
    changed = np.array(values, float)
    changed.flat[4] = value
    return changed


@over(FIXED)
@pytest.mark.parametrize(
    ("X", "y", "weights", "words"),
    [
        (_with(X, np.nan), y, None, "'x1' is missing"),
        (_with(X, np.inf), y, None, "inf"),
        (X, _with(y, np.nan), None, "y is missing"),
        (X, _with(y, -np.inf), None, "y is infinity"),
        (X, y, _with(w, -1), "negative weight"),
        (X, y, _with(w, np.nan), "sample_weight is missing"),
        (X, y, 0 * w, "no rows"),
        (X, y[1:], None, "lengths differ"),
        (X, y, w[1:], "lengths differ"),
        (X[:0], y[:0], None, "no (data )?rows"),
    ],
)
def test_nonsense_data_is_named(estimator, route, X, y, weights, words):
    with pytest.raises(sh.ShrinkageError, match=words):
        fit(route, clone(estimator), X, y, sample_weight=weights)


@each_route
@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (sh.Lasso(cv=9), "more folds than there are rows"),
        (sh.Ridge(-1), "lam cannot be negative"),
        (sh.ElasticNet(1, [2, -1]), "ridge_lam cannot be negative"),
        (sh.Ridge(1, bound=2), "lam and bound"),
        (sh.Lasso(1, bound=2), "lam and bound"),
        (sh.PLS(1.5), "whole number"),
        (sh.PLS(criterion="gcv"), "gcv"),
        (sh.Lasso(scale="unit"), "scale must be one of"),
        (sh.Ridge(keep=["x9"]), "x9"),
    ],
)
def test_nonsense_settings_are_named(route, estimator, words):
    with pytest.raises(sh.ShrinkageError, match=words):
        fit(route, estimator, X, y)


def test_scikit_learns_alpha_is_refused():
    with pytest.raises(TypeError, match="alpha"):
        sh.Ridge(alpha=1)
