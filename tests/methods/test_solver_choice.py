"""Whichever solver is cheapest gives what the textbook's SVD does, and no spectrum is wasted."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from routes import fit
from tables import assert_close, correlated, standardised, weights_for

import shrinkage as sh
from shrinkage.design.problems import decompose, lanczos, slicing

EXACT_ROUTES = ["dense", "wide", "sparse rows", "streamed"]


@pytest.fixture
def spectra(monkeypatch):
    """The order of each matrix that is decomposed whole."""
    orders, plain = [], decompose.eigenpairs

    def counted(matrix, *more, **named):
        orders.append(len(matrix))
        return plain(matrix, *more, **named)

    monkeypatch.setattr(decompose, "eigenpairs", counted)
    return orders


@pytest.fixture
def dear_spectra(force):
    """So that small tables choose as large ones do."""
    force("dear spectra")


def svd_of(X, y, weights=None):
    Z, b, sds = standardised(X, y, weights)
    U, d, Vt = np.linalg.svd(Z, full_matrices=False)
    rank = np.count_nonzero(d > 1e-12 * d[0])
    return d[:rank], U[:, :rank].T @ b, Vt[:rank].T / sds[:, None]


@pytest.mark.parametrize("route", EXACT_ROUTES)
@pytest.mark.parametrize("shape", [(300, 150), (150, 200)])
def test_one_penalty_needs_no_spectrum(spectra, route, shape):
    X, y = correlated(*shape)
    weights = weights_for(y)
    model = fit(route, sh.Ridge(3), X, y, sample_weight=weights)
    assert not spectra
    d, along, basis = svd_of(X, y, weights)
    assert_close(model.coef_, basis @ (d / (d**2 + 3) * along))
    assert model.df_ == pytest.approx(np.sum(d**2 / (d**2 + 3)), rel=1e-10)
    assert model.rss_ == pytest.approx(weights @ (y - model.intercept_ - X @ model.coef_) ** 2)
    assert_close(pickle.loads(pickle.dumps(model)).singular_values_[: len(d)], d)
    assert_close(model.singular_values_[: len(d)], d)


@pytest.mark.parametrize("route", EXACT_ROUTES)
@pytest.mark.parametrize("lam", [1e-9, 1e14])
def test_a_factor_gives_way_where_it_would_lose_digits(route, lam):
    X, y = correlated(300, 150)
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    model, (d, along, basis) = fit(route, sh.Ridge(lam), X, y), svd_of(X, y)
    assert_close(model.coef_, basis @ (d / (d**2 + lam) * along), 1e-8)
    assert model.df_ == pytest.approx(np.sum(d**2 / (d**2 + lam)), rel=1e-9, abs=0)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "polynomial", "linear"])
def test_a_kernel_by_factor_is_the_kernel_by_spectrum(force, spectra, kernel):
    X, Y = correlated(200, 4, responses=2)
    model = sh.KernelRidge(0.5, None if kernel == "linear" else 0.2, kernel=kernel)
    quick = pickle.loads(pickle.dumps(model.fit(X, Y, weights_for(Y))))
    assert not spectra
    force("dear factors")
    model.fit(X, Y, weights_for(Y))
    assert spectra
    assert_close(quick.predict(X + 1), model.predict(X + 1))
    assert_close(quick.df_, model.df_)
    assert_close(quick.rss_, model.rss_)


def test_a_factor_does_not_hide_that_a_matrix_is_no_kernel():
    X, y = correlated(200, 4)
    wrong = X @ X.T
    wrong[0, 0] -= 1
    with pytest.raises(sh.DataError, match="negative eigenvalues"):
        sh.KernelRidge(100, kernel="precomputed").fit(wrong, y)


@pytest.mark.parametrize("route", EXACT_ROUTES)
@pytest.mark.parametrize("shape", [(300, 100), (100, 130), (100, 600)])
def test_a_few_components_need_no_spectrum(spectra, dear_spectra, route, shape):
    X, y = correlated(*shape)
    model, (d, along, basis) = fit(route, sh.PCR(5), X, y), svd_of(X, y)
    assert not spectra
    assert_close(model.coef_, basis[:, :5] @ (along / d)[:5])
    assert model.rss_ == pytest.approx(np.sum((y - model.intercept_ - X @ model.coef_) ** 2))


@pytest.mark.parametrize("route", ["dense", "wide"])
def test_components_past_the_rank_are_reported(dear_spectra, route):
    X, y = correlated(120, 3)
    X = X @ np.random.default_rng(0).standard_normal((3, 200))
    with pytest.warns(sh.RankWarning, match="3 components"):
        fit(route, sh.PCR(5), X, y)


def test_every_copy_of_a_repeated_eigenvalue_is_found():
    values = np.concatenate([[9.0], np.full(5, 7.0), np.linspace(5, 0, 294)])
    found, vectors = lanczos.leading_eigenpairs(lambda B: values[:, None] * B, 300, 8, 1, np.inf)
    assert_close(found, values[:8], 1e-13)
    assert_close(values[:, None] * vectors, vectors * found, 1e-13)


def scattered(seed, per_row):
    """500 rows among 5,000 columns, so that most rows share hardly a column."""
    rng = np.random.default_rng(seed)
    rows = np.repeat(np.arange(500), per_row)
    cells = rows, rng.integers(0, 5000, len(rows))
    X = scipy.sparse.csc_array((rng.random(len(rows)), cells), (500, 5000))
    return X[:, np.diff(X.indptr) > 0], rng.standard_normal(500)


@pytest.mark.parametrize("removed", [0, 1, 3])
@pytest.mark.parametrize("longer", [0, 4], ids=["a cluster", "a few above a cluster"])
def test_nearly_tied_eigenvalues_are_parted_by_a_shifted_inverse(force, removed, longer):
    force("shifted inverses")
    X, y = scattered(removed, 5 + 3 * (np.arange(500) < longer))
    Z = scipy.sparse.csc_array(X.toarray() / X.toarray().std(axis=0))
    Q = np.linalg.qr(np.vander(y, removed, increasing=True))[0]
    clear = Z.toarray() - Q @ (Q.T @ Z)
    values, vectors = slicing.leading_eigenpairs(Z, Q, 12, np.inf)
    assert_close(values, np.linalg.eigvalsh(clear @ clear.T)[::-1][:12], 1e-13)
    assert_close(clear @ (clear.T @ vectors), vectors * values, 1e-12)
    assert_close(vectors.T @ vectors, np.eye(12), 1e-13)


def test_components_of_scattered_rows_are_the_svds(spectra, dear_spectra, force):
    force("products alone")
    X, y = scattered(0, 5)
    X = scipy.sparse.hstack([X, scipy.sparse.csc_array((500, 3000))])
    model, used = sh.PCR(4).fit(X, y), X.toarray()[:, :-3000]
    d, along, basis = svd_of(used, y)
    assert not spectra
    assert_close(model.coef_[:-3000], basis[:, :4] @ (along / d)[:4], 1e-8)


@pytest.mark.parametrize("route", EXACT_ROUTES)
@pytest.mark.parametrize("shape", [(300, 100), (100, 300)])
@pytest.mark.parametrize("gap", [0, 1e-5])
def test_a_few_weak_directions_need_no_svd(force, route, shape, gap):
    X, y = correlated(*shape)
    if shape[0] > shape[1]:
        X[:, 1] = X[:, 0] + gap * X[:, 1]
    else:
        X[1] = X[0] + gap * X[1]
    if route in ("wide", "sparse rows") or shape[0] > shape[1]:
        force("no SVD")
    model, (d, along, basis) = fit(route, sh.Ridge(0), X, y), svd_of(X, y)
    assert_close(model.coef_, basis @ (along / d), 1e-8)
    np.testing.assert_allclose(model.singular_values_, d, rtol=1e-8)


@pytest.mark.parametrize("route", ["dense", "wide", "sparse rows"])
@pytest.mark.parametrize("most_steps", ["enough", "too few"])
def test_folds_are_solved_by_products_while_those_are_few(force, spectra, route, most_steps):
    X, y = correlated(400, 60)
    model = sh.Ridge(np.geomspace(1e3, 1, 12), cv=4)
    wanted = fit(route, model, X, y).tuning_.risk
    spectra.clear()
    force("dear factors")
    force("dear spectra" if most_steps == "enough" else "fairly dear spectra")
    force("few products")
    assert_close(fit(route, model, X, y).tuning_.risk, wanted)
    assert len(spectra) == (1 if most_steps == "enough" else 5)


@pytest.mark.parametrize("keep", [None, [0, 3]])
def test_leaving_sparse_rows_out_keeps_the_digits_of_a_far_column(keep):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 80)) * (rng.random((600, 80)) < 0.03)
    X[:, 0] = 1e9 + rng.standard_normal(600)
    y = X[:, 0] + X[:, 1:20].sum(axis=1) + rng.standard_normal(600)
    model = sh.Ridge([1e3, 30, 1], keep=keep)
    wanted = model.fit(X, y, weights_for(y)).tuning_.risk
    assert_close(model.fit(scipy.sparse.csr_array(X), y, weights_for(y)).tuning_.risk, wanted)
