"""What each method finds beside its coefficients. A field becomes a fitted attribute."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias, get_type_hints

import numpy as np

from shrinkage.arrays import Array, Index, Mask, Vector
from shrinkage.model.parts.lazy import Lazy

Axes: TypeAlias = tuple[Literal["responses", "terms"], ...]  # the first axes of a field

PerResponse: TypeAlias = Annotated[Vector, "responses"]
PerTerm: TypeAlias = Annotated[Array, "terms"]
PerResponseAndTerm: TypeAlias = Annotated[Array, "responses", "terms"]

RESULTS: dict[str, type["Result"]] = {}  # by name, for model files


@dataclass(frozen=True, eq=False)
class Result:
    """Of a method with nothing to add. A field that is None is left out."""

    settings: ClassVar[tuple[str, ...]] = ()  # the fields that say how complex the fit is
    headings: ClassVar[dict[str, str]] = {}  # of the fields that are tabled beside coefficients

    def __init_subclass__(cls) -> None:
        RESULTS[cls.__name__] = cls

    def items(self) -> Iterator[tuple[str, Axes, Any]]:
        for name, axes in _axes_of(type(self)).items():  # type: ignore[arg-type]
            if (value := getattr(self, name)) is not None:
                yield name, axes, value

    def of_terms(self, terms: Index) -> Self:
        """From arrays over all the terms to arrays over these."""
        cut = {
            name: value.take(terms, axes.index("terms"))
            for name, axes, value in self.items()
            if "terms" in axes and value.shape[axes.index("terms")] > len(terms)
        }
        return replace(self, **cut) if cut else self

    def with_responses(self, other: Self, taken: Mask) -> Self:
        mixed: dict[str, Any] = {
            name: np.where(taken, getattr(other, name).T, value.T).T
            for name, axes, value in self.items()
            if "responses" in axes
        }
        return replace(self, **mixed)


@cache
def _axes_of(kind: type[Result]) -> dict[str, Axes]:
    hints = get_type_hints(kind, include_extras=True)
    return {each.name: getattr(hints[each.name], "__metadata__", ()) for each in fields(kind)}


@dataclass(frozen=True, eq=False)
class LeastSquaresResult(Result):
    sigma2: PerResponse
    intercept_stderr: PerResponse
    stderr: PerResponseAndTerm
    tvalues: PerResponseAndTerm
    pvalues: PerResponseAndTerm
    vif: PerTerm
    rank: int
    condition: float
    dof: float | None = None  # of Student's t; None from format 1, whose `Covariance` has it
    errors: str | None = None  # the kind that was used; None in a file from before "auto"
    errors_reason: str | None = None  # why "auto" did not keep the classical ones
    cov: Array | None = None  # (terms, terms), or (outputs, terms, outputs, terms)

    headings: ClassVar = {"stderr": "std. error", "tvalues": "t", "pvalues": "p", "vif": "VIF"}


@dataclass(frozen=True, eq=False)
class GLMResult(Result):
    dispersion: float
    intercept_stderr: PerResponse
    stderr: PerResponseAndTerm
    tvalues: PerResponseAndTerm
    pvalues: PerResponseAndTerm
    rank: int
    dof: float = np.inf
    errors: str | None = None  # these three are as for least squares
    errors_reason: str | None = None
    cov: Array | None = None
    cuts_stderr: Vector | None = None

    headings: ClassVar = {"stderr": "std. error", "tvalues": "Wald", "pvalues": "p"}


@dataclass(frozen=True, eq=False)
class SubsetResult(Result):
    size: PerResponse
    optimal: bool | None = None  # None where the search makes no such claim

    settings = ("size",)


@dataclass(frozen=True, eq=False)
class RidgeResult(Result):
    lam: PerResponse
    bound: PerResponse
    singular_values: Vector | Lazy[Vector] | None  # None where there are too many to find

    settings = ("lam",)


@dataclass(frozen=True, eq=False)
class BayesResult(RidgeResult):
    sigma2: PerResponse
    tau2: PerResponse
    coef_sd: PerResponseAndTerm

    headings: ClassVar = {"coef_sd": "posterior sd"}


@dataclass(frozen=True, eq=False)
class BlocksResult(Result):
    sigma2: PerResponse
    coef_sd: PerResponseAndTerm
    tau2: dict[str, float]
    block_df: dict[str, float]

    settings = ("sigma2",)
    headings: ClassVar = BayesResult.headings


@dataclass(frozen=True, eq=False)
class GroupResult(Result):
    lam: PerResponse

    settings = ("lam",)


@dataclass(frozen=True, eq=False)
class ConcaveResult(Result):
    lam: PerResponse
    gamma: PerResponse

    settings = ("lam", "gamma")


@dataclass(frozen=True, eq=False)
class LassoResult(Result):
    lam: PerResponse
    bound: PerResponse
    ridge_lam: Annotated[Vector | None, "responses"] = None

    settings = ("lam", "ridge_lam")


@dataclass(frozen=True, eq=False)
class DebiasedResult(Result):
    lam: PerResponse
    coef: PerResponseAndTerm  # corrected; the model's own, which predict, are the lasso's
    lasso_coef: PerResponseAndTerm
    stderr: PerResponseAndTerm
    tvalues: PerResponseAndTerm
    pvalues: PerResponseAndTerm
    sigma2: PerResponse
    dof: float
    errors: str | None = None  # these two are as for least squares
    errors_reason: str | None = None

    settings = ("lam",)
    headings: ClassVar = {
        "stderr": "std. error",
        "tvalues": "t",
        "pvalues": "p",
        "lasso_coef": "lasso",
    }


@dataclass(frozen=True, eq=False)
class ComponentsResult(Result):
    loadings: PerTerm
    explained: Vector

    settings = ("n_components",)


@dataclass(frozen=True, eq=False)
class PCRResult(ComponentsResult):
    n_components: PerResponse


@dataclass(frozen=True, eq=False)
class PLSResult(ComponentsResult):
    n_components: int  # the responses share them
    vip: PerTerm

    headings: ClassVar = {"vip": "VIP"}


@dataclass(frozen=True, eq=False)
class KernelResult(Result):
    lam: PerResponse
    gamma: Annotated[Vector | None, "responses"]

    settings = ("lam", "gamma")


@dataclass(frozen=True, eq=False)
class AdditiveResult(Result):
    pairs: list[tuple[str, ...]]
    table_df: Vector  # of each of the schema's columns, as is the next
    table_sd: Vector  # of its part in η, over the rows
    effect_sd: Array | Lazy[Array]  # (outputs, terms): of the posterior
