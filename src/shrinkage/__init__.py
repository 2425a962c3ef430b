"""Exact, fast regularised linear models, tuned and compared on the same folds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shrinkage.errors import (
    CellError,
    ColumnError,
    DataError,
    DataWarning,
    FileError,
    GridWarning,
    ModelFileError,
    OptimalityWarning,
    RankWarning,
    RereadWarning,
    SeparationWarning,
    SettingError,
    ShrinkageError,
    ShrinkageWarning,
    TooLargeError,
)
from shrinkage.version import __version__

if TYPE_CHECKING:
    from shrinkage.conversions import from_glmnet, from_sklearn
    from shrinkage.estimators.additive import Additive
    from shrinkage.estimators.effect import Effect, effect
    from shrinkage.estimators.evaluation import Evaluation
    from shrinkage.estimators.functions import Comparison, compare, load
    from shrinkage.estimators.regressors import (
        GLM,
        PCR,
        PLS,
        BayesianRidge,
        BestSubset,
        DebiasedLasso,
        ElasticNet,
        KernelRidge,
        Lasso,
        LeastSquares,
        Ridge,
        Stepwise,
    )
    from shrinkage.estimators.stability import Stability, stability
    from shrinkage.estimators.structured import MCP, SCAD, GroupLasso
    from shrinkage.files import scan
    from shrinkage.model.explanation.explaining import Explanation
    from shrinkage.model.parts.path import Path, Tuning
    from shrinkage.model.parts.projection import Diagnosis
    from shrinkage.model.standings import Baseline
    from shrinkage.theory import RidgeRisk, ridge_risk

__all__ = [
    "GLM",
    "MCP",
    "PCR",
    "PLS",
    "SCAD",
    "Additive",
    "Baseline",
    "BayesianRidge",
    "BestSubset",
    "CellError",
    "ColumnError",
    "Comparison",
    "DataError",
    "DataWarning",
    "DebiasedLasso",
    "Diagnosis",
    "Effect",
    "ElasticNet",
    "Evaluation",
    "Explanation",
    "FileError",
    "GridWarning",
    "GroupLasso",
    "KernelRidge",
    "Lasso",
    "LeastSquares",
    "ModelFileError",
    "OptimalityWarning",
    "Path",
    "RankWarning",
    "RereadWarning",
    "Ridge",
    "RidgeRisk",
    "SeparationWarning",
    "SettingError",
    "ShrinkageError",
    "ShrinkageWarning",
    "Stability",
    "Stepwise",
    "TooLargeError",
    "Tuning",
    "__version__",
    "compare",
    "effect",
    "from_glmnet",
    "from_sklearn",
    "load",
    "ridge_risk",
    "scan",
    "stability",
]

# Loaded on first use, so that `shrinkage --help` imports neither NumPy nor scikit-learn.
_HOMES = {
    "Additive": "estimators.additive",
    "Baseline": "model.standings",
    "Explanation": "model.explanation.explaining",
    "Evaluation": "estimators.evaluation",
    "Path": "model.parts.path",
    "Tuning": "model.parts.path",
    "Diagnosis": "model.parts.projection",
    "RidgeRisk": "theory",
    "from_glmnet": "conversions",
    "from_sklearn": "conversions",
    "Comparison": "estimators.functions",
    "compare": "estimators.functions",
    "load": "estimators.functions",
    "GroupLasso": "estimators.structured",
    "MCP": "estimators.structured",
    "SCAD": "estimators.structured",
    "scan": "files",
    "Effect": "estimators.effect",
    "effect": "estimators.effect",
    "Stability": "estimators.stability",
    "stability": "estimators.stability",
    "ridge_risk": "theory",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'shrinkage' has no attribute {name!r}")
    return getattr(import_module(f"shrinkage.{_HOMES.get(name, 'estimators.regressors')}"), name)


def __dir__() -> list[str]:
    return __all__
