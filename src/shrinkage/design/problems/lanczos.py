"""The few largest eigenpairs of G, from products with it: block Lanczos with thick restarts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from shrinkage.arrays import EPSILON, Matrix, Vector, column_squares
from shrinkage.design.problems import costs
from shrinkage.runtime.threads import checkpoint

Product = Callable[[Matrix], Matrix]
Scales = Callable[[Vector], Vector]  # from the eigenvalues, what the error of each is judged by

TIED = 1e-9  # of an eigenvalue's scale
SPARE_VECTORS = 24
POWER_STEPS = 5


class Ritz(NamedTuple):
    """The eigenpairs as far as they are known, largest first."""

    values: Vector
    vectors: Matrix
    settled: int  # so many of the first have full precision, and none is missing among them


def largest_eigenvalue(times: Callable[[Vector], Vector], width: int) -> float:
    """Roughly, by the power method: from below, and seldom by more than half."""
    vector, size = np.random.default_rng(0).standard_normal(width), np.sqrt(width)
    for _ in range(POWER_STEPS):
        vector = times(vector / (size or 1.0))
        size = scipy.linalg.norm(vector, check_finite=False)  # whose squares cannot overflow
    return float(size)


def largest_singular_value(A: Matrix) -> float | None:
    """To nine digits at least. None if that takes so many products that an SVD is as quick."""
    found = approached(lambda B: A @ (B.T @ A).T, len(A), 1, len(A) / 4, lambda top: 1e5 * top)
    return float(np.sqrt(found.values[0])) if found and found.settled else None


def times_block(symmetric: Matrix, block: Matrix) -> Matrix:
    """For two vectors, BLAS's matrix product would spend most of its time repacking the matrix."""
    if block.shape[1] > 2:
        return (block.T @ symmetric).T
    return np.array([symmetric @ vector for vector in block.T.copy()]).T


def leading_eigenpairs(
    times: Product, width: int, count: int, product_cost: float, budget: float
) -> tuple[Vector, Matrix] | None:
    """Largest first and to full precision, or None if that would cost more than the budget."""
    if expected_cost(width, count, product_cost) > budget:
        return None
    found = approached(times, width, count, budget / step_cost(width, count, product_cost))
    return found[:2] if found and found.settled == count else None


def _largest(values: Vector) -> Vector:
    return np.full_like(values, values[0])


def approached(
    times: Product, width: int, count: int, most_products: float, scales: Scales = _largest
) -> Ritz | None:
    """None if the matrix is too small to hold a basis.

    A block of b vectors finds at most b copies of a repeated eigenvalue, as levels of one size
    have. So a block that finds b of them is enlarged.
    """
    block = min(2, count)
    while found := _by_blocks(times, width, count, block, most_products, scales):
        values, least = (each[: found.settled] for each in (found.values, scales(found.values)))
        if block == count or np.all((values - TIED * least)[: 1 - block] > values[block - 1 :]):
            return found
        block = min(4 * block, count)
    return None


def expected_cost(width: int, count: int, product_cost: float) -> float:
    """For a spectrum with no gaps at all. Others need half as many products, or fewer."""
    return (250 + 12 * count) * step_cost(width, count, product_cost)


def step_cost(width: int, count: int, product_cost: float) -> float:
    return product_cost / 2 + costs.STREAMED * width * 4 * (count + 12) + 3 * costs.CALL


def _by_blocks(
    times: Product, width: int, count: int, block: int, most_products: float, scales: Scales
) -> Ritz | None:
    kept = count + max(SPARE_VECTORS // 4, count // 4, block)
    room = kept + max(SPARE_VECTORS, count, 4 * block)
    if room + block > width:
        return None
    basis, projected = np.empty((room, width)), np.zeros((room, room))
    rng = np.random.default_rng(0)
    newest = np.linalg.qr(rng.standard_normal((width, block)))[0].T
    size = products = 0
    while True:
        while size + block <= room:
            checkpoint()
            own, size, products = slice(size, size + block), size + block, products + block
            basis[own] = newest
            image = times(np.ascontiguousarray(newest.T)).T
            projected[own, :size] = image @ basis[:size].T
            remainder = image - projected[own, :size] @ basis[:size]
            newest = _orthonormal(remainder, basis[:size], rng)
        values, mix = np.linalg.eigh(projected[:size, :size])
        values, mix = values[::-1][:kept], mix[:, ::-1][:, :kept]
        residuals = np.linalg.norm((newest @ remainder.T) @ mix[own, :count], axis=0)
        basis[:kept] = mix.T @ basis[:size]
        settled = int(np.append(residuals <= 16 * EPSILON * scales(values[:count]), False).argmin())
        if settled == count or products > most_products:
            return Ritz(values[:count], np.ascontiguousarray(basis[:count].T), settled)
        size, projected[:kept, :kept] = kept, np.diag(values)


def _orthonormal(rows: Matrix, basis: Matrix, rng: np.random.Generator) -> Matrix:
    """Rows that span these, clear of the basis. A row that adds nothing gives way to a new one."""
    befores = column_squares(rows.T)
    rows = np.ascontiguousarray(rows - (rows @ basis.T) @ basis)
    for place, (row, before) in enumerate(zip(rows, befores, strict=True)):
        while True:
            row -= (rows[:place] @ row) @ rows[:place]
            after = row @ row
            if after > before / 4:
                break
            if after <= EPSILON**2 * before:
                row[:] = rng.standard_normal(len(row))
            before = row @ row
            row -= (basis @ row) @ basis
        row /= np.sqrt(after)
    return rows
