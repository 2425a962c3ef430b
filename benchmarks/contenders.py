"""One function per tool and task. Each prepares its input untimed and returns the job to time.

Peers get every advantage: their preferred memory order, inputs standardised once outside the
timer, and both cores. shrinkage gets the raw row-major array. A job returns its figure: the best
estimated risk on the path, for Cox its fall from the first penalty, or for subsets the sum of the
best RSS of every size.
"""

import json
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
from timing import best


def splits(n, folds):
    fold = np.arange(n) % folds
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds)]


def standardised(X, order="F"):
    if scipy.sparse.issparse(X):
        mean = np.asarray(X.mean(0)).ravel()
        sd = np.sqrt(np.asarray(X.multiply(X).mean(0)).ravel() - mean**2)
        return scipy.sparse.csc_matrix(X @ scipy.sparse.diags(1 / sd))
    return np.asarray((X - X.mean(0)) / X.std(0), order=order)


def categorical(codes):
    import pandas as pd

    return pd.DataFrame(codes.astype(int)).add_prefix("text").astype("category")


def shrinkage(task, X, y, folds, s):
    import shrinkage as sh

    cv = np.arange(len(y)) % folds
    tuned = {"lam": s.get("lams"), "cv": cv, "criterion": "cv", "scale": "sd"}
    if s.get("levels"):
        X, tuned["scale"] = categorical(X), "none"
    model = {
        "lasso": lambda: sh.Lasso(**tuned),
        "glm": lambda: sh.Lasso(family=s["family"], **tuned),
        "quantile": lambda: sh.Lasso(family=f"quantile({s['level']})", **tuned),
        "group": lambda: sh.GroupLasso(blocks=np.arange(X.shape[1]) // s["block"], **tuned),
        "mcp": lambda: sh.MCP(gamma=3, **tuned),
        "ridge_loo": lambda: sh.Ridge(lam=s["lams"], criterion="loo", scale="sd"),
        "ridge_targets": lambda: sh.Ridge(lam=s["lams"], cv=cv, criterion="cv", scale="none"),
        "pls": lambda: sh.PLS(n_components=range(1, s["components"] + 1), cv=cv, criterion="cv"),
        "pcr": lambda: sh.PCR(n_components=range(1, s["components"] + 1), cv=cv, criterion="cv"),
        "subset": lambda: sh.BestSubset(size=range(1, s["size"] + 1), criterion="bic"),
        "kernel": lambda: sh.KernelRidge(lam=s["lams"], gamma=s["gamma"], criterion="loo"),
    }[task]

    def job():
        fit = model().fit(X, y)
        if s.get("family") == "cox":
            return fit.tuning_.risk[0] - fit.tuning_.risk.min()
        return np.sum(fit.path_.rss) if task == "subset" else np.min(fit.tuning_.risk, 0).mean()

    return job


def sklearn(task, X, y, folds, s):
    from sklearn import linear_model

    n, Z, cv = len(y), standardised(X), splits(len(y), folds)
    if task == "lasso":
        model = linear_model.LassoCV(alphas=s["lams"] / (2 * n), cv=cv, n_jobs=2)
        return lambda: model.fit(Z, y).mse_path_.mean(1).min()
    if task == "ridge_loo":
        return lambda: -linear_model.RidgeCV(alphas=s["lams"]).fit(Z, y).best_score_
    if task == "pcr":  # the quickest way that its parts allow: one PCA a fold, nested fits
        from sklearn.decomposition import PCA

        def held_out(train, test):
            pca = PCA(s["components"], svd_solver="covariance_eigh")
            T, mean = pca.fit_transform(Z[train]), y[train].mean()
            steps = pca.transform(Z[test]) * (T.T @ (y[train] - mean) / (T * T).sum(0))
            return ((y[test, None] - mean - steps.cumsum(1)) ** 2).sum(0)

        def job():
            PCA(s["components"], svd_solver="covariance_eigh").fit(Z)
            return (sum(held_out(*split) for split in cv) / n).min()

        return job
    raise KeyError(task)


def celer(task, X, y, folds, s):
    from celer import LassoCV

    Z = standardised(X)
    model = LassoCV(alphas=s["lams"] / (2 * len(y)), cv=splits(len(y), folds), n_jobs=2)
    return lambda: model.fit(Z, y).mse_path_.mean(1).min()


def adelie(task, X, y, folds, s):
    """adelie draws its own folds and does not refit, so its figure differs a little."""
    import adelie as ad

    lams, family = s["lams"], s.get("family", "gaussian")
    if s.get("levels"):
        ones, rows = np.ones(len(y)), np.arange(len(y))
        columns = [scipy.sparse.csc_matrix((ones, (rows, codes))) for codes in X.T.astype(int)]
        Z = ad.matrix.sparse(scipy.sparse.hstack(columns, "csc"), n_threads=2)
    elif scipy.sparse.issparse(Z := standardised(X)):
        Z = ad.matrix.sparse(Z, n_threads=2)
    target = np.eye(int(y.max()) + 1)[y.astype(int)] if family == "multinomial" else y
    targets = (np.zeros(len(y)), *y.T.copy()) if family == "cox" else (target,)
    loss = partial(getattr(ad.glm, family), *targets)
    options = {"min_ratio": lams[-1] / lams[0], "n_threads": 2, "progress_bar": False}
    if task == "group":
        options["groups"] = np.arange(0, X.shape[1], s["block"])

    def job():
        curve = ad.cv_grpnet(Z, loss(), n_folds=folds, seed=0, **options).avg_losses
        ad.grpnet(Z, loss(), early_exit=False, **options)
        if family == "gaussian":
            return 2 * curve.min() + np.mean(y**2)
        if family == "cox":
            return 2 * (curve[0] - curve.min())
        return 2 * (curve.min() - loss().loss_full())

    return job


def glum(task, X, y, folds, s):
    from glum import GeneralizedLinearRegressorCV

    Z = categorical(X) if s.get("levels") else standardised(X)
    model = GeneralizedLinearRegressorCV(
        family=s["family"],
        l1_ratio=1,
        alphas=s["lams"] / (2 * len(y)),
        cv=splits(len(y), folds),
        n_jobs=2,
    )
    return lambda: model.fit(Z, y).deviance_path_.mean(0).min()


def skglm(task, X, y, folds, s):
    from joblib import Parallel, delayed
    from skglm import MCPRegression

    Z, alphas = standardised(X), s["lams"] / (2 * len(y))

    def held_out(Z, train, test):
        coef = MCPRegression(gamma=3).path(np.asfortranarray(Z[train]), y[train], alphas)[1]
        return ((y[test, None] - Z[test] @ coef[:-1] - coef[-1]) ** 2).sum(0)

    def job(Z=Z):
        parts = [*splits(len(y), folds), (np.arange(len(y)), np.arange(0))]
        return (sum(Parallel(2)(delayed(held_out)(Z, *part) for part in parts)) / len(y)).min()

    job(Z[:, :200])  # so that both workers have compiled
    return job


def himalaya(task, X, y, folds, s):
    from himalaya.kernel_ridge import KernelRidgeCV
    from himalaya.ridge import RidgeCV

    if task == "ridge_targets":
        model = RidgeCV(s["lams"], fit_intercept=True, cv=splits(len(y), folds))
        return lambda: -np.mean(model.fit(X, y).cv_scores_)
    Z = standardised(X, "C")  # it has no leave-one-out for kernels: five folds instead
    model = KernelRidgeCV(
        s["lams"], "rbf", {"gamma": s["gamma"]}, fit_intercept=True, cv=splits(len(y), 5)
    )
    return lambda: -np.mean(model.fit(Z, y).cv_scores_)


def ikpls(task, X, y, folds, s):
    from ikpls.fast_cross_validation.numpy import PLS as CrossValidated
    from ikpls.numpy import PLS

    def squared_errors(truth, predicted):
        return ((predicted - truth) ** 2).sum((1, 2))

    def job():
        errors = CrossValidated(algorithm=2).cross_validate(
            X, y, s["components"], np.arange(len(y)) % folds, squared_errors, n_jobs=1, verbose=0
        )
        PLS(algorithm=2).fit(X, y, s["components"])
        return (sum(errors.values()) / len(y)).min()

    return job


def floor(task, X, y, folds, s):
    """Not a tool: the one BLAS or LAPACK step that an exact answer is built on."""
    if task == "kernel":
        from scipy.spatial.distance import cdist

        K = np.exp(-s["gamma"] * cdist(X, X, "sqeuclidean"))
        return lambda: np.linalg.eigh(K)[0][-1] * np.nan
    if task == "lasso" and X.shape[0] < X.shape[1]:  # one batched gradient for each penalty
        R = np.ones((folds + 1, len(y)))
        if scipy.sparse.issparse(X):
            return lambda: [X.T @ R.T for _ in s["lams"]][-1][0, 0] * np.nan
        return lambda: [R @ X for _ in s["lams"]][-1][0, 0] * np.nan
    return lambda: (X.T @ X if X.shape[0] > X.shape[1] else X @ X.T)[0, 0] * np.nan


def main(name, folder):
    warnings.simplefilter("ignore")
    folder = Path(folder)
    spec = json.loads((folder / "spec.json").read_text())
    settings = {k: np.array(v) if isinstance(v, list) else v for k, v in spec["settings"].items()}
    X = scipy.sparse.load_npz(folder / "X.npz") if spec["sparse"] else np.load(folder / "X.npy")
    job = globals()[name](spec["task"], X, np.load(folder / "y.npy"), spec["folds"], settings)
    seconds, figure = best(job, budget=20)
    print(json.dumps({"seconds": seconds, "figure": float(figure)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
