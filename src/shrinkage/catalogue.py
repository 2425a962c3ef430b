"""The one registration of each method and family: what is known before its code is loaded.

This imports only the standard library, so that `shrinkage --help` is immediate.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

Takes = Literal[
    "number",
    "numbers",
    "penalties",
    "whole",
    "counts",
    "switch",
    "blocks",
    "ranges",
    "pairs",
    "ways",
]


@dataclass(frozen=True)
class Flag:
    """One of a method's arguments, on the command line.

    Attributes:
        argument: The field of the method.
        takes: The words to choose from, or a kind of value. `"numbers"` and `"counts"` may be
            lists to tune over, and `"penalties"` may also be `knots`.
        help: For `shrinkage fit --help`.
    """

    argument: str
    takes: Takes | tuple[str, ...]
    help: str


@dataclass(frozen=True)
class Entry:
    method: type | str
    title: str
    about: str
    flags: tuple[Flag, ...]
    fixed: Mapping[str, object]

    @property
    def kind(self) -> type[Any]:
        return _resolved(self.method)

    def make(self, **arguments: object) -> Any:
        return self.kind(**self.fixed, **arguments)


def _resolved(kind: type | str) -> type[Any]:
    found: type[Any] = resolve_name(kind) if isinstance(kind, str) else kind
    return found


METHODS: dict[str, Entry] = {}


def register(
    name: str,
    method: type | str,
    title: str,
    about: str = "",
    flags: Sequence[Flag] = (),
    **fixed: object,
) -> None:
    """Make a method known by name to `compare`, the command line and the reports.

    Args:
        name: The method's own `name`.
        method: Its class, or `"module:Class"` to have that imported when first needed.
        title: What a sentence calls it.
        about: A line for `shrinkage fit --help`, if the title is not enough.
        flags: Its arguments on the command line.
        **fixed: Arguments that the name implies.
    """
    METHODS[name] = Entry(method, title, about or title, tuple(flags), fixed)


def title_of(name: str) -> str:
    """A model may come from a method that this process has not registered."""
    return METHODS[name].title if name in METHODS else name


_LAM = Flag("lam", "penalties", "the penalty; for lasso and enet, 'knots' tunes over the path's "
            "breakpoints")  # fmt: skip
_BOUND = Flag("bound", "numbers", "the largest norm, in place of --lam")
_SIZE = Flag("size", "counts", "the number of columns")
_STEPS = _SIZE, Flag("p_value", "numbers", "select by tests at this level")
_COMPONENTS = (Flag("n_components", "counts", "the number of components"),)
_ERRORS = Flag(
    "errors",
    ("auto", "classical", "robust", "cluster"),
    "auto (default: as the data needs), classical, robust, or cluster by --groups",
)
_POSITIVE = Flag("positive", "switch", "allow no negative coefficient")
_LIMITS = Flag("limits", "ranges", "bounds on coefficients, like price=:0,age=-1:1")
_BLOCKS = Flag("blocks", "blocks", "'columns', or each column's block, like age=person,sex=person")
_SPARSE = (
    _POSITIVE,
    Flag("relax", "switch", "refit the selection with no penalty"),
    Flag("joint", "switch", "select the same columns for every response or class"),
    Flag("adaptive", "switch", "penalise less what a ridge fit finds large"),
    _LIMITS,
)

register(
    "ols",
    "shrinkage.methods.least_squares:LeastSquares",
    "least squares",
    "least squares, with standard errors",
    [_ERRORS],
)
register(
    "glm",
    "shrinkage.methods.glm:GLM",
    "maximum likelihood",
    "any family with no penalty, with standard errors",
    [_ERRORS],
)
register(
    "subset",
    "shrinkage.methods.best_subset:BestSubset",
    "best subset",
    "the best subset of columns, by branch and bound",
    [_SIZE, Flag("max_nodes", "whole", "the budget of each search")],
)
for _direction in ("forward", "backward"):
    register(
        _direction,
        "shrinkage.methods.stepwise:Stepwise",
        f"{_direction} selection",
        f"{_direction} stepwise selection",
        _STEPS,
        direction=_direction,
    )
register(
    "ridge",
    "shrinkage.methods.ridge:Ridge",
    "ridge",
    "a penalty on the squares of the coefficients",
    [_LAM, _BOUND, Flag("df", "numbers", "the degrees of freedom, in place of --lam"), _LIMITS],
)
register(
    "bayes",
    "shrinkage.methods.bayes:BayesianRidge",
    "Bayesian ridge",
    "ridge as a posterior, its variances from the evidence",
    [
        Flag("sigma2", "numbers", "the variance of the noise"),
        Flag("tau2", "numbers", "the variance of the prior"),
        _BLOCKS,
    ],
)
register(
    "lasso",
    "shrinkage.methods.lasso:Lasso",
    "lasso",
    "a penalty on their sizes, which sets some to zero",
    [_LAM, _BOUND, *_SPARSE],
)
register(
    "enet",
    "shrinkage.methods.lasso:ElasticNet",
    "elastic net",
    "the elastic net: both penalties",
    [_LAM, Flag("ridge_lam", "numbers", "the ridge penalty"), *_SPARSE],
)
register(
    "debiased",
    "shrinkage.methods.debiased:DebiasedLasso",
    "debiased lasso",
    "the lasso, with p-values that hold for wide data",
    [_LAM],
)
register(
    "group",
    "shrinkage.methods.group_lasso:GroupLasso",
    "group lasso",
    "a penalty that lets whole blocks of terms in or out",
    [
        _LAM,
        _BLOCKS,
        Flag("lasso_share", "number", "the plain lasso's part, from 0 to 1"),
        _POSITIVE,
    ],
)
for _name, _gamma in ("MCP", 3), ("SCAD", 3.7):
    register(
        _name.lower(),
        f"shrinkage.methods.concave:{_name}",
        _name,
        "a concave penalty, which leaves large effects unshrunk",
        [_LAM, Flag("gamma", "numbers", f"how late it levels off (default {_gamma})"), _POSITIVE],
    )
register(
    "pcr",
    "shrinkage.methods.pcr:PCR",
    "principal components",
    "principal components regression",
    _COMPONENTS,
)
register("pls", "shrinkage.methods.pls:PLS", "partial least squares", flags=_COMPONENTS)
register(
    "additive",
    "shrinkage.methods.additive:Additive",
    "additive model",
    "curves, steps and pairs, all found from the raw table",
    [
        Flag("shape", ("smooth", "steps"), "smooth (default), or steps for a tariff or scorecard"),
        Flag("pairs", "pairs", "auto (default), the most to find, or a list like age:zone,age:sex"),
        Flag("monotone", "ways", "columns whose effect only rises or falls, like debt=up,age=down"),
    ],
)
register(
    "kernel",
    "shrinkage.methods.kernel_ridge:KernelRidge",
    "kernel ridge",
    "kernel ridge, for curves and interactions",
    [
        _LAM,
        Flag(
            "kernel",
            ("rbf", "laplacian", "polynomial", "linear"),
            "rbf (default), laplacian, polynomial or linear",
        ),
        Flag("gamma", "numbers", "what multiplies the distance or product"),
        Flag("degree", "whole", "the polynomial's degree (default 3)"),
        Flag("coef0", "number", "the polynomial's constant (default 1)"),
        Flag("centers", "whole", "approximate with N centres, for many rows"),
    ],
)


@dataclass(frozen=True)
class Family:
    loss: type | str
    about: str

    @property
    def kind(self) -> type[Any]:
        return _resolved(self.loss)


FAMILIES: dict[str, Family] = {}


def register_family(name: str, loss: type | str, about: str) -> None:
    """Make a loss known by name to every estimator, the command line and model files.

    Args:
        name: The loss's own `family`.
        loss: Its class, or `"module:Class"` to have that imported when first needed.
        about: The outcomes that it is for, as `shrinkage fit --help` is to list them.
    """
    FAMILIES[name] = Family(loss, about)


register_family("gaussian", "shrinkage.losses.squared:Squared", "numbers, by squared error")
register_family("binomial", "shrinkage.losses.binomial:Binomial", "two classes, or shares")
register_family("multinomial", "shrinkage.losses.multinomial:Multinomial", "several classes")
register_family("poisson", "shrinkage.losses.poisson:Poisson", "counts and rates")
register_family(
    "negbin", "shrinkage.losses.negbin:NegativeBinomial", "overdispersed counts, also as negbin(2)"
)
register_family("ordinal", "shrinkage.losses.ordinal:Ordinal", "ordered classes: see --order")
register_family("gamma", "shrinkage.losses.gamma:Gamma", "positive amounts")
register_family(
    "tweedie", "shrinkage.losses.tweedie:Tweedie", "amounts with zeros, as tweedie(1.5)"
)
register_family("cox", "shrinkage.losses.cox:Cox", "a time and an event, also as cox(breslow)")
register_family("huber", "shrinkage.losses.huber:Huber", "numbers with outliers, also as huber(30)")
register_family("quantile", "shrinkage.losses.quantile:Quantile", "a percentile, as quantile(0.9)")
