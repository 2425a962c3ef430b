"""Degrees of freedom: tr H(H + P)⁻¹ on each fit's face, where P is the penalty's own Hessian."""

import numpy as np

from shrinkage.arrays import Mask, Matrix, Vector
from shrinkage.design.sweeps.curvature import Curvature
from shrinkage.solvers.blocks.products import Face
from shrinkage.solvers.blocks.shaped import Shaped
from shrinkage.solvers.budget import MOST_PRODUCTS

PROBES = 4


def exact_df(curvature: Curvature, tolls: Shaped, B: Matrix) -> Vector:
    face = tolls.face(B)
    df: Vector = face.sum(axis=0).astype(float)
    for lane in np.flatnonzero((tolls.curved & face).any(axis=0)).tolist():
        free = np.flatnonzero(face[:, lane])
        gram, added = curvature.block(free, lane), tolls.hessian(B, lane, free)
        df[lane] = np.linalg.solve(gram + added + np.diag(1e-12 * gram.diagonal()), gram).trace()
    return df


def estimated_df(curvature: Curvature, tolls: Shaped, B: Matrix, counted: Mask) -> Vector:
    """Hutchinson's estimate, over the coordinates that are counted."""
    lanes = np.arange(B.shape[1]).repeat(PROBES)
    curvature, tolls, B = curvature.of(lanes), tolls.of(lanes), B[:, lanes]
    face = Face(curvature, tolls, B, curvature.diagonal().clip(1e-250))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(B), PROBES))
    probes = np.tile(signs, len(lanes) // PROBES) * counted[:, lanes] * face.free
    solved, _ = face.solve(curvature.times(probes), 1e-2, MOST_PRODUCTS)
    df: Vector = (probes * solved).sum(axis=0).reshape(-1, PROBES).mean(axis=1)
    return df
