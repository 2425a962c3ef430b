"""The estimators keep scikit-learn's contract."""

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import correlated

import shrinkage as sh

ESTIMATORS = [
    *(
        sh.LeastSquares(),
        sh.BestSubset([0, 1, 2, 3]),
        sh.Stepwise(),
        sh.Ridge(),
        sh.BayesianRidge(),
    ),
    *(sh.Lasso(), sh.DebiasedLasso(), sh.ElasticNet(), sh.PCR(), sh.PLS(), sh.KernelRidge()),
]


@pytest.mark.filterwarnings("ignore::shrinkage.errors.RankWarning")
@parametrize_with_checks(ESTIMATORS)
@pytest.mark.filterwarnings("ignore:The lasso uses 100% as many terms")  # on 11 rows of 10 columns
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_can_be_searched():
    X, y = correlated()
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), sh.Lasso())
    search = GridSearchCV(pipeline, {"lasso__lam": [1e6, 10]}).fit(X, y)
    assert search.best_params_ == {"lasso__lam": 10}


def test_groups_are_routed_to_the_fit():
    X, y = correlated()
    groups = np.arange(60) // 3
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(sh.Lasso(), X, y, cv=GroupKFold(2), params={"groups": groups})
    by_hand = [
        sh.Lasso().fit(X[train], y[train], groups=groups[train]).score(X[test], y[test])
        for train, test in GroupKFold(2).split(X, y, groups)
    ]
    assert routed == pytest.approx(by_hand, rel=1e-12)
