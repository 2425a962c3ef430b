"""The methods by name."""

from collections.abc import Callable
from functools import partial

from shrinkage.methods.base import Method
from shrinkage.methods.bayes import BayesianRidge
from shrinkage.methods.best_subset import BestSubset
from shrinkage.methods.kernel_ridge import KernelRidge
from shrinkage.methods.lasso import ElasticNet, Lasso
from shrinkage.methods.least_squares import LeastSquares
from shrinkage.methods.pcr import PCR
from shrinkage.methods.pls import PLS
from shrinkage.methods.ridge import Ridge
from shrinkage.methods.stepwise import Stepwise

METHODS: dict[str, Callable[..., Method]] = {
    "ols": LeastSquares,
    "subset": BestSubset,
    "forward": partial(Stepwise, direction="forward"),
    "backward": partial(Stepwise, direction="backward"),
    "ridge": Ridge,
    "bayes": BayesianRidge,
    "lasso": Lasso,
    "enet": ElasticNet,
    "pcr": PCR,
    "pls": PLS,
    "kernel": KernelRidge,
}
