"""Spectra: quickly from cross-products where that is accurate, and otherwise from a root."""

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from shrinkage.arrays import CACHED_NUMBERS, Index, Matrix, Vector, column_squares, floored, spans
from shrinkage.design.problems.base import Root, Spectrum
from shrinkage.design.summaries.moments import MOST_CONDITION
from shrinkage.runtime.devices import Device, beside, is_on_device

TINY = 12  # rows; NumPy's checks then take longer than LAPACK
GRADED = 1e4  # columns whose norms differ by more than this need the slower, careful SVD


def eigenpairs(symmetric: Matrix, drop: int = 0) -> tuple[Vector, Matrix]:
    """Largest first, without the `drop` lowest. No value is left under the rounding error."""
    failed = True
    if 0 < len(symmetric) <= TINY and not is_on_device(symmetric):
        values, vectors, failed = lapack.dsyevd(symmetric, lower=True)
    if failed:
        values, vectors = np.linalg.eigh(symmetric)
    values, vectors = values[drop:][::-1], vectors[:, drop:][:, ::-1]
    vectors = vectors if is_on_device(vectors) else np.ascontiguousarray(vectors)
    return floored(values), vectors


def inverse_root(symmetric: Matrix) -> Matrix:
    """F with F·Fᵀ its inverse. A direction that is all but flat gets a huge entry, not an error."""
    if len(symmetric) > TINY:  # Cholesky's takes a tenth of the time
        upper, failed = lapack.dpotrf(symmetric)
        if not failed and lapack.dpocon(upper, np.linalg.norm(symmetric, 1))[0] > 1e-12:
            return np.asarray(lapack.dtrtri(upper, overwrite_c=True)[0])
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray(vectors / np.sqrt(values.clip(1e-15 * values.max(initial=0) + 1e-300)))


def set_apart(kernel: Matrix, removed: Matrix, sign: int) -> Matrix:
    """In place, make orthonormal columns eigenvectors, with `sign` × the mean of the others."""
    if removed.size:
        product = np.asarray(kernel @ removed)
        inner = removed.T @ product
        depth = np.abs(kernel.trace() - inner.trace()) / max(len(kernel) - len(inner), 1) or 1.0
        product -= removed @ (inner + sign * depth * np.eye(len(inner))) / 2
        left, right = np.hstack([product, removed]), np.hstack([removed, product]).T.copy()
        device = Device.of(kernel)
        right = device.put(right)
        for rows in spans(len(kernel), len(kernel), device.block(CACHED_NUMBERS)):
            kernel[rows] -= left[rows] @ right
    return kernel


def complement(basis: Matrix) -> Matrix:
    """Orthonormal columns that are clear of those of `basis`, and with them span everything."""
    return np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :]


def complement_eigenpairs(kernel: Matrix, removed: Matrix) -> tuple[Vector, Matrix]:
    """Of an n×n matrix, which is overwritten, on the complement of some orthonormal columns."""
    # The removed directions are sent below 0, where no null direction can mix with them.
    return eigenpairs(set_apart(kernel, removed, -1), removed.shape[1])


def singular_values(products: Matrix, removed: Matrix) -> Vector:
    """Of Z, from ZᵀZ or ZZᵀ."""
    values = np.linalg.eigvalsh(set_apart(products.copy(), removed, -1))
    return np.sqrt(floored(values[removed.shape[1] :][::-1]))


def from_eigenpairs(
    support: Index, values: Vector, basis: Matrix, cross: Matrix, total: Vector
) -> Spectrum:
    cross = beside(cross, basis.T @ cross)
    leftover = total - np.asarray((1 / values) @ cross**2)
    return Spectrum(support, np.asarray(basis), values, cross, leftover)


def trusted(spectrum: Spectrum, lam: float, count: int | None) -> bool:
    """Whether a spectrum of cross-products is accurate for the matrix that is really solved."""
    values = spectrum.values[:count]
    return not len(values) or bool(values[0] + lam <= MOST_CONDITION * (values[-1] + lam))


def without_dependence(root: Root) -> tuple[Matrix, Matrix, Index]:
    """Q and R with A = QR but for rounding, R of full row rank; and independent columns.

    The rank is judged with each column divided by its own noise, so units do not matter.
    """
    if not root.A.size:
        return np.empty((len(root.A), 0)), np.empty((0, root.A.shape[1])), np.empty(0, int)
    Q, R, order = scipy.linalg.qr(root.A / root.noise, mode="economic", pivoting=True)
    rank = int(np.count_nonzero(np.abs(R.diagonal()) > 1))
    R = R[:rank]
    if rank < R.shape[1]:
        # Rounding in a dependent column's tail could outweigh a column in far smaller units.
        tails = np.sqrt(np.cumsum(R[::-1, rank:] ** 2, axis=0))[::-1]
        R[:, rank:][tails <= 1] = 0
    return Q[:, :rank], R[:, np.argsort(order)] * root.noise, order[:rank]


def from_root(root: Root, with_left: bool) -> Spectrum:
    Q, R, _ = without_dependence(root)
    norms = np.sqrt(column_squares(root.A))
    if R.size and norms.max() > GRADED * norms.min():
        left, singular, basis = _graded_svd(R, norms)
    else:
        left, singular, transposed = np.linalg.svd(R, full_matrices=False)
        basis = transposed.T
    left = Q @ left
    along = left.T @ root.b
    leftover = root.leftover + column_squares(root.b - left @ along)
    cross = singular[:, None] * along
    return Spectrum(root.support, basis, singular**2, cross, leftover, left if with_left else None)


def _graded_svd(R: Matrix, norms: Vector) -> tuple[Matrix, Vector, Matrix]:
    """Small singular values keep their digits if the columns go from large to small."""
    order = np.argsort(-norms)
    turn, triangle, pivots = scipy.linalg.qr(R[:, order], mode="economic", pivoting=True)
    basis, singular, left = scipy.linalg.svd(triangle.T, full_matrices=False, lapack_driver="gesvd")
    return turn @ left.T, singular, basis[np.argsort(order[pivots])]
