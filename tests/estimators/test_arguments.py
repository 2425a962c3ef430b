"""Arguments and inputs that are unusual, but right."""

import pickle

import numpy as np
import pytest
from routes import ROUTES, fit
from sklearn.base import clone
from sklearn.model_selection import KFold
from tables import assert_close, correlated

import shrinkage as sh

X, y = correlated()


def test_a_generator_of_splits_is_kept():
    model, want = sh.Lasso(cv=KFold(3).split(X)), sh.Lasso(cv=KFold(3)).fit(X, y)
    for each in (model.fit(X, y), model, clone(model), pickle.loads(pickle.dumps(model))):
        assert_close(each.fit(X, y).tuning_.risk, want.tuning_.risk)


def test_a_spent_generator_is_refused():
    splits = KFold(3).split(X)
    sh.compare(X, y, cv=splits)
    with pytest.raises(sh.SettingError, match="used up"):
        sh.Lasso(cv=splits).fit(X, y)


@pytest.mark.parametrize("widened", [False, True])
def test_a_kernel_in_single_precision_is_a_kernel(widened):
    rows = (30 + np.random.default_rng(0).standard_normal((200, 5))).astype(np.float32)
    K, target = rows @ rows.T, rows[:, 0] - rows[:, 1]
    K = K.astype(float) if widened else K
    got = sh.KernelRidge(1, kernel="precomputed").fit(K, target).predict(K)
    assert_close(got, sh.Ridge(1, scale="none").fit(rows, target).predict(rows), 1e-2)
    with pytest.raises(sh.DataError, match="not a kernel"):
        sh.KernelRidge(1, kernel="precomputed").fit(K - 50 * np.eye(200, dtype=K.dtype), target)


@pytest.mark.parametrize("columns", [6, 90])
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.filterwarnings("ignore::shrinkage.RereadWarning")
def test_a_row_of_wavelengths_among_spectra_is_named(route, columns):
    spectra, target = correlated(40, columns)
    spectra[5] = np.linspace(900, 1700, columns)
    with pytest.warns(sh.DataWarning, match="leverage of row 5 ") as caught:
        model = fit(route, sh.Ridge(1), spectra, target)
    assert [each.message.row for each in caught if each.category is sh.DataWarning] == [5]
    assert "leverage of row 5" in " ".join(model.summary().split())
