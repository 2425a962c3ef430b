"""The GPU's code, on array-api-strict's second device, which NumPy cannot read by accident."""

import json
import pickle
import sys
import threading
from types import SimpleNamespace

import array_api_strict as xp
import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone
from tables import assert_close, correlated, weights_for

import shrinkage as sh
from shrinkage.cli import main
from shrinkage.design.sweeps.risk_sets import Hazards, RiskSets
from shrinkage.runtime import device_array, devices
from shrinkage.runtime.device_array import Place
from shrinkage.solvers.paths.newton import LAST_STEP
from shrinkage.table.roles.spells import spells_of

DEVICE = xp.Device("device1")


def there(array):
    return xp.asarray(array, device=DEVICE)


@pytest.fixture(autouse=True)
def like_cupy(monkeypatch):
    """Its devices have no hash, and work is done on the thread's current one, which is another."""
    thread, kind, made = threading.local(), type(DEVICE), type(there([0.0]))._new.__func__

    def enter(_):
        thread.depth = getattr(thread, "depth", 0) + 1

    def leave(*_):
        thread.depth -= 1

    def hashed(device):
        assert "array_api" in sys._getframe(1).f_code.co_filename
        return hash(str(device))

    def checked(cls, array, /, device):
        caller = sys._getframe()
        while "array_api" in (caller := caller.f_back).f_code.co_filename:
            is_told = caller.f_code.co_name in ("asarray", "zeros", "arange", "to_device")
        assert device != DEVICE or getattr(thread, "depth", 0) or is_told
        return made(cls, array, device=device)

    for name, method in {"use": enter, "__enter__": enter, "__exit__": leave}.items():
        monkeypatch.setattr(kind, name, method, raising=False)
    monkeypatch.setattr(kind, "__hash__", hashed)
    monkeypatch.setattr(type(there([0.0])), "_new", classmethod(checked))


@pytest.fixture(autouse=True)
def no_host_copies(monkeypatch, request):
    """A NumPy function that the device lacks would be slow there, and nothing would say so."""
    on_host = device_array._on_host

    def refused(value):
        assert not isinstance(value, device_array.DeviceArray), "a function fell back to the host"
        return on_host(value)

    if "as_on_its_own" not in request.node.name:
        monkeypatch.setattr(device_array, "_on_host", refused)


@pytest.fixture
def products(monkeypatch):
    """The shape of each matrix product that is made on the device."""
    shapes, multiply = [], xp.matmul

    def noted(left, right):
        product = multiply(left, right)
        assert product.dtype == left.dtype == right.dtype  # float32 only in rough sweeps
        shapes.append(product.shape)
        return product

    monkeypatch.setattr(xp, "matmul", noted)
    return shapes


@pytest.mark.parametrize(
    "estimator",
    [
        *(sh.LeastSquares(), sh.BestSubset(), sh.Stepwise(), sh.Ridge(), sh.BayesianRidge()),
        *(sh.Lasso(), sh.ElasticNet(ridge_lam=1), sh.PCR(), sh.PLS()),
    ],
    ids=str,
)
def test_summaries_are_made_where_the_array_lies(estimator, products, assert_same_fit):
    X, y = correlated(200, 6)
    weights = weights_for(y)
    got = clone(estimator).fit(there(X), there(y), there(weights))
    want = clone(estimator).fit(X, y, weights)
    assert (6, 6) in products
    assert_same_fit(got, want)
    assert_close(got.predict(there(X)), want.predict(X))
    assert_close(got.predict_interval(there(X)), want.predict_interval(X))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8, bool])
def test_every_type_is_summed_in_float64(dtype, products, assert_same_fit):
    X, y = correlated(200, 4)
    X = (X > X.mean(axis=0) if dtype is bool else 5 * np.abs(X)).astype(dtype)
    want = sh.Lasso(missing="mean").fit(X.astype(float), y)
    assert_same_fit(sh.Lasso(missing="mean").fit(there(X), y), want)
    assert (4, 4) in products


@pytest.mark.parametrize("cv", [None, 4])
def test_ridge_of_many_responses(cv, products, assert_same_fit):
    X, Y = correlated(200, 6, responses=30)
    assert_same_fit(sh.Ridge(cv=cv).fit(there(X), there(Y)), sh.Ridge(cv=cv).fit(X, Y))
    assert (6, 30) in products


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "polynomial", "linear"])
@pytest.mark.parametrize("centers", [None, 20])
def test_kernel_ridge(kernel, centers, products):
    X, y = correlated(70, 3)
    estimator = sh.KernelRidge(kernel=kernel, centers=centers)
    got = clone(estimator).fit(there(X), there(y))
    assert products
    assert kernel == "laplacian" or any(shape[0] == 70 for shape in products)  # it has no product
    assert_close(got.predict(there(X)), estimator.fit(X, y).predict(X), 1e-7)


@pytest.mark.parametrize("missing", ["mean", "indicate", "drop"])
def test_gaps(missing, assert_same_fit):
    X, y = correlated(200, 4)
    X[::17, 2] = np.nan
    assert_same_fit(sh.Lasso(missing=missing).fit(there(X), y), sh.Lasso(missing=missing).fit(X, y))
    with pytest.raises(sh.DataError, match="'x2' is missing"):
        sh.Lasso().fit(there(X), y)


def test_wide_and_nearly_dependent_data(assert_same_fit):
    X, y = correlated(20, 40)
    assert_same_fit(sh.Ridge().fit(there(X), y), sh.Ridge().fit(X, y))
    X, y = correlated(200, 4)
    X[:, 3] = X[:, 0] + 1e-5 * X[:, 3]
    assert_same_fit(sh.LeastSquares().fit(there(X), y), sh.LeastSquares().fit(X, y))


def test_an_array_that_speaks_only_the_old_dlpack(monkeypatch, assert_same_fit):
    """As PyTorch 2.7's tensors do: `__dlpack__(stream=None)`, and only from the host to NumPy."""
    kind, host = type(there([0.0])), xp.Device("CPU_DEVICE")
    export, move = kind.__dlpack__, kind.to_device

    def exported(array, stream=None):
        assert array.device == host
        return export(array)

    monkeypatch.setattr(kind, "__dlpack__", exported)
    monkeypatch.setattr(kind, "to_device", lambda x, to, **_: move(x, {"cpu": host}.get(to, to)))
    X, y = correlated(200, 4)
    got, want = sh.Lasso().fit(there(X), there(y)), sh.Lasso().fit(X, y)
    assert_same_fit(got, want)
    assert_close(got.predict(there(X)), want.predict(X))


def test_compare(assert_same_fit):
    X, y = correlated(200, 5)
    groups = np.arange(200) // 8
    got = sh.compare(there(X), there(y), cv=4, groups=there(groups))
    want = sh.compare(X, y, cv=4, groups=groups)
    for method in want:
        assert_same_fit(got[method], want[method])


@pytest.fixture(params=["strict", "torch"])
def put(request):
    if request.param == "strict":
        return there
    torch = pytest.importorskip("torch")
    return lambda array: torch.asarray(np.array(array))


@pytest.fixture
def fetched(monkeypatch):
    """The bytes of each array that leaves the device, by the only way out that it has."""
    sizes, kind = [], type(there([0.0]))
    export = kind.__dlpack__

    def noted(array, **how):
        sizes.append(array._array.nbytes)
        return export(array, **how)

    monkeypatch.setattr(kind, "__dlpack__", noted)
    return sizes


LAMS = [300, 30, 3]
any_grid = pytest.mark.filterwarnings("ignore::shrinkage.GridWarning")


@any_grid
@pytest.mark.parametrize(
    ("shape", "estimator"),
    [
        ((100_000, 40, 0), sh.Lasso(cv=3)),
        ((100_000, 40, 0), sh.Ridge()),
        ((100_000, 40, 0), sh.PLS(cv=3)),
        ((100_000, 40, 0), sh.Lasso(LAMS, cv=3, family="binomial")),
        ((1000, 8000, 0), sh.Lasso([3000, 1000], cv=3)),
        ((800, 5000, 0), sh.Ridge(LAMS, cv=3)),
        ((800, 5000, 0), sh.Ridge(LAMS)),
        ((500, 12_000, 0), sh.Lasso([300, 100], cv=2, family="binomial")),
        ((500, 20_000, 0), sh.Ridge([1e5, 1e4], cv=2, family="binomial")),
        ((4000, 10, 4000), sh.Ridge(LAMS, cv=3)),
    ],
    ids=str,
)
def test_the_data_stays_on_the_device(shape, estimator, fetched):
    """What comes back is the sample for intervals, summaries, and some numbers for each column."""
    rng, (rows, width, responses) = np.random.default_rng(0), shape
    X = rng.normal(size=(rows, width))
    y = np.squeeze(5 * X[:, :1] + rng.normal(size=(rows, responses or 1)))
    model = clone(estimator).fit(there(X), there(y > 0 if estimator.family else y))
    assert 0 < sum(fetched) < 0.3 * (X.nbytes + y.nbytes)
    assert len(fetched) < 200
    fetched.clear()
    predicted = model.predict(there(X))
    assert sum(fetched) < 8 * predicted.size + 100


@pytest.mark.parametrize(
    ("estimator", "orders"),
    [
        (sh.Ridge(), 0),
        (sh.GLM(family="binomial"), 0),
        (sh.Lasso(cv=3), 1),
        (sh.Lasso(cv=3, family="binomial"), 2),
    ],
    ids=str,
)
def test_a_tall_fit_sends_y_once_and_the_folds_order(estimator, orders, monkeypatch):
    sent, send, (X, y) = [], Place.send, correlated(120_000, 3)
    monkeypatch.setattr(Place, "send", lambda to, x: sent.append(x.size) or send(to, x))
    clone(estimator).fit(there(X), y > np.median(y) if estimator.family else y)
    assert sum(sent) // len(y) == 1 + orders  # the rest is the sample, and small matrices


def test_a_sparse_tensor_is_refused_by_name():
    torch = pytest.importorskip("torch")
    with pytest.raises(sh.DataError, match=r"sparse tensor.*SciPy"):
        sh.Ridge().fit(torch.eye(9).to_sparse(), np.arange(9.0))


@any_grid
@pytest.mark.parametrize("cv", [None, 3])
def test_a_kernel_matrix_stays_on_the_device(cv, fetched):
    X, y = correlated(500, 3)
    sh.KernelRidge(LAMS, 0.1, cv=cv).fit(there(X), there(y))
    assert 0 < sum(fetched) < 0.1 * 8 * len(X) ** 2


@any_grid
@pytest.mark.parametrize("shape", [(90, 5), (40, 30), (20, 50)])
@pytest.mark.parametrize("responses", [1, 10])
@pytest.mark.parametrize(
    "estimator",
    [
        *(sh.Ridge(), sh.Ridge(cv=3, keep=[1]), sh.Ridge(cv=3, fit_intercept=False)),
        *(sh.Lasso([30, 3], cv=3), sh.PCR(cv=3), sh.PLS(cv=3), sh.KernelRidge(LAMS, 0.1, cv=3)),
    ],
    ids=str,
)
def test_every_shape_gives_the_hosts_answer(estimator, responses, shape, put):
    X, y = correlated(*shape, responses=responses)
    weights = weights_for(y) * (np.arange(len(y)) != 3)
    got, want = clone(estimator).fit(put(X), put(y), weights), clone(estimator).fit(X, y, weights)
    assert_close(got.tuning_.risk, want.tuning_.risk)
    assert_close(got.predict(put(X)), want.predict(X))
    assert b"DeviceArray" not in pickle.dumps(got)


@pytest.mark.parametrize(("shape", "noise"), [((130, 4000), 3), ((60, 9000), 1)])
def test_a_wide_lasso_chooses_as_on_the_host(put, shape, noise):
    X, y = correlated(*shape, noise=noise)
    got, want = sh.Lasso(cv=3).fit(put(X), put(y)), sh.Lasso(cv=3).fit(X, y)
    assert got.lam_ == pytest.approx(want.lam_)
    assert_close(got.coef_, want.coef_, 2 * LAST_STEP)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "tweedie(1.5)", "huber"])
def test_any_loss_is_swept_there(family, put):
    X, y = correlated(6000, 20)
    y = np.exp((y - y.mean()) / y.std())
    y = {"binomial": y > 1, "multinomial": np.digitize(y, [0.6, 1.6])}.get(family, y)
    model, weights = sh.Lasso([300, 30], cv=3, family=family), weights_for(y)
    got, want = clone(model).fit(put(X), put(y), weights), model.fit(X, y, weights)
    assert_close(got.coef_, want.coef_, 2 * LAST_STEP)  # each may stop that far from the optimum
    assert_close(got.linear_predictor(X), want.linear_predictor(X), 2 * LAST_STEP)
    assert_close(got.tuning_.risk, want.tuning_.risk, 2 * LAST_STEP)


@any_grid
@pytest.mark.parametrize("keep", [None, [1]])
@pytest.mark.parametrize("family", ["binomial", "multinomial", "cox"])
def test_ridge_on_wide_data_under_any_loss(family, keep, put):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 150))
    labels = np.digitize(X[:, 0], [0] if family == "binomial" else [-0.5, 0.5])
    y = spells(rng, X, late=False) if family == "cox" else labels
    model = sh.Ridge([300, 30], cv=3, family=family, keep=keep)
    got, want = clone(model).fit(put(X), y), model.fit(X, y)
    assert_close(got.coef_, want.coef_, 2 * LAST_STEP)
    assert_close(got.tuning_.risk, want.tuning_.risk, 2 * LAST_STEP)
    assert got.df_ == pytest.approx(want.df_)
    assert b"DeviceArray" not in pickle.dumps(got)


def spells(rng, X, late):
    """Times with ties, and for some rows a late start."""
    stop = np.ceil(200 * rng.exponential(np.exp(-X[:, 0] / X[:, 0].std() / 2))) + 1
    start = [np.floor(stop * rng.random(len(X))) * (rng.random(len(X)) < 0.5)] * late
    return np.column_stack([*start, stop, rng.random(len(X)) < 0.7])


@any_grid
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    "model",
    [sh.Lasso([300, 30], cv=2), sh.GLM(errors="robust"), sh.Stepwise(2), sh.PLS(2)],
    ids=str,
)
def test_risk_sets_are_summed_there(model, late, put):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5200, 20))
    y, model = spells(rng, X, late), clone(model).set_params(family="cox")
    given = {"sample_weight": rng.uniform(1, 2, len(X)), "strata": rng.integers(3, size=len(X))}
    got, want = clone(model).fit(put(X), y, **given), model.fit(X, y, **given)
    assert_close(got.coef_, want.coef_, 2 * LAST_STEP)
    assert_close(got.path_.deviance, want.path_.deviance, 2 * LAST_STEP)
    assert_close(getattr(got, "stderr_", 1), getattr(want, "stderr_", 1), 1e-6)


def test_a_small_risk_set_keeps_its_digits_there(put):
    rng = np.random.default_rng(0)
    eta = 300 * rng.normal(size=(60, 3))
    table = spells(rng, eta, late=True)
    sets = RiskSets(spells_of(table, None, np.ones(60, bool), 0), np.ones(60), efron=True)
    got, want = Hazards(sets, devices.placed(put(eta))), Hazards(sets, eta)
    assert len(want._scales) > 1
    assert_close(np.asarray(got.expected), want.expected, 1e-12)
    assert_close(np.asarray(got.log_totals), want.log_totals, 1e-12)


@any_grid
def test_coxs_rows_stay_on_the_device(fetched):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 30))
    sh.Lasso(LAMS, cv=2, family="cox").fit(there(X), spells(rng, X, late=False))
    assert 0 < sum(fetched) < 0.3 * X.nbytes


def test_numpy_works_on_a_placed_array_as_on_its_own(put):
    host = np.random.default_rng(0).normal(size=(5, 4))
    rows = host[:, 0] > 0
    for job in (
        *(lambda a: a[::-2, None, 1:99], lambda a: a[[-1, 0]][:, 2], lambda a: a[[0, 1], [2, 3]]),
        *(lambda a: (a > 0) * 2 + a.astype(np.float32), lambda a: np.where(a > 0, a, 0).sum(1)),
        *(lambda a: np.cbrt(a), lambda a: np.sort(a), lambda a: a.cumsum(0), lambda a: a[2:2]),
    ):
        assert_close(np.asarray(job(devices.placed(put(host)))), job(host), 1e-14)
    array = devices.placed(put(host))
    for each in (array, host):
        each[rows], each[:, [1]] = np.arange(4), 7
        each[1:3] *= 2
    assert np.array_equal(np.asarray(array), host)
    with pytest.raises(ValueError, match="read-only"):
        np.fill_diagonal(array, 0)


@pytest.fixture(params=[10**9, 1], ids=["fits", "block by block"])
def gpu(request, monkeypatch):
    """`device="cuda"` then means the second device."""
    monkeypatch.setattr(devices, "cuda", lambda: devices.Device(Place(xp, DEVICE), request.param))


@pytest.mark.usefixtures("gpu")
@pytest.mark.filterwarnings("ignore::shrinkage.RereadWarning")
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "estimator", [sh.Lasso(cv=3), sh.Ridge(), sh.Ridge(LAMS, cv=3, family="gamma")], ids=str
)
def test_device_sends_the_rows_there(
    estimator, streamed, messy, written, products, assert_same_fit
):
    table = messy.drop(columns=["shop", "day"]).assign(y=np.exp(messy.y / messy.y.std()))
    X = sh.scan(written(table), batch_rows=100) if streamed else table
    want, got = (
        clone(estimator).set_params(device=each, missing="drop").fit(X, "y", "weight")
        for each in (None, "cuda")
    )
    assert (len(want.terms_),) * 2 in products
    assert_same_fit(got, want)


@pytest.mark.usefixtures("gpu")
def test_device_on_the_command_line(clean, written, products, capsys):
    risks = []
    for more in ([], ["--device", "cuda"]):
        main(["compare", written(clean), "--target=y", "--holdout=0.2", "--cv=3", "--json", *more])
        risks.append([row["risk"] for row in json.loads(capsys.readouterr().out)["table"]])
        assert ((6, 6) in products) == bool(more)
    assert_close(*risks)


@pytest.mark.usefixtures("gpu")
def test_sparse_data_stays_on_the_host_and_cpu_fetches(products):
    X, y = correlated(50, 3)
    with pytest.warns(sh.DataWarning, match="device was not used"):
        sh.Ridge(device="cuda").fit(scipy.sparse.csr_array(X), y)
    assert_close(sh.Ridge(device="cpu").fit(there(X), y).coef_, sh.Ridge().fit(X, y).coef_)
    assert not products


@pytest.mark.parametrize(("installed", "said"), [((), "neither is"), (("cupy",), "cupy sees none")])
def test_with_no_gpu_the_error_says_what_to_install(installed, said, monkeypatch):
    blind = SimpleNamespace(cuda=SimpleNamespace(is_available=lambda: False))
    monkeypatch.setitem(sys.modules, "cupy", blind)
    monkeypatch.setattr(devices, "find_spec", lambda name: name in installed)
    monkeypatch.setattr(devices, "cuda", devices.cuda.__wrapped__)
    with pytest.raises(sh.SettingError, match=f"{said}.*pip install torch.*cupy-cuda12x"):
        sh.Ridge(device="cuda").fit(*correlated(20, 2))
