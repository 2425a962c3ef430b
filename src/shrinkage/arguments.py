"""The types of the public arguments."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.arrays import Array, Matrix


class Shaped(Protocol):
    """A table, a sparse matrix, a Dask collection or an array on a device."""

    @property
    def shape(self) -> Sequence[object]: ...


class Scanned(Protocol):
    """What `scan` gives."""

    @property
    def parts(self) -> Sequence[object]: ...


class Splitter(Protocol):
    """One of scikit-learn's."""

    def get_n_splits(self) -> int: ...

    def split(self, X: Array, y: Array, groups: Array, /) -> Iterable[tuple[Array, Array]]: ...


Data: TypeAlias = ArrayLike | Shaped | Scanned
Values: TypeAlias = ArrayLike | Shaped | str | Sequence[str]  # one a row, or the names of columns

Numbers: TypeAlias = float | Sequence[float] | Array | None  # to fit, to tune over, or to be found
Counts: TypeAlias = int | Sequence[int] | Array | None
Penalties: TypeAlias = Numbers | Literal["knots"]
PerColumn: TypeAlias = Mapping[str, float] | Mapping[int, float] | ArrayLike | None
Columns: TypeAlias = str | int | Sequence[str] | Sequence[int] | Sequence[bool] | Array | None
Folding: TypeAlias = int | ArrayLike | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None

Scale: TypeAlias = Literal["auto", "sd", "none"]
Criterion: TypeAlias = Literal["auto", "cv", "loo", "alo", "gcv", "aic", "bic", "cp"]
Family: TypeAlias = str | None  # a name, with any argument: "poisson", "tweedie(1.5)"
Metric: TypeAlias = Literal["deviance", "error", "auc", "brier", "mae", "mse", "concordance"]
Rule: TypeAlias = Literal["min", "1se"]
Missing: TypeAlias = Literal["error", "drop", "mean", "indicate"]
DeviceName: TypeAlias = Literal["cpu", "cuda"] | None
Direction: TypeAlias = Literal["forward", "backward"]
KernelChoice: TypeAlias = (
    Literal["rbf", "laplacian", "polynomial", "linear", "precomputed"]
    | Callable[[Matrix, Matrix], Matrix]
)
Errors: TypeAlias = Literal["auto", "classical", "robust", "cluster"]
Blocks: TypeAlias = Mapping[str, Hashable] | Sequence[Hashable] | Array | Literal["columns"] | None
Range: TypeAlias = tuple[float | None, float | None] | Sequence[float | None]
Ranges: TypeAlias = Mapping[str, Range] | Mapping[int, Range] | None
Pairs: TypeAlias = Literal["auto"] | int | Sequence[Sequence[str | int]]
Monotone: TypeAlias = (
    Mapping[str, Literal["up", "down"]] | Mapping[int, Literal["up", "down"]] | None
)
Shape: TypeAlias = Literal["smooth", "steps"]
Steps: TypeAlias = str | Sequence[str] | None  # "snv", "savgol(11, 2, 1)"
