"""The weighted sums over the rows from which most measures follow."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.arrays import Array, Matrix, Vector
from shrinkage.losses import metrics
from shrinkage.model.evaluation.rows import Rows


def by_row(rows: Rows) -> dict[str, Matrix]:
    """What is averaged, each as (rows, responses)."""
    loss, Y, mean = rows.loss, rows.Y, rows.mean
    errors, ones = np.abs(Y - mean), np.ones((len(rows), 1))
    with np.errstate(over="ignore", invalid="ignore"):
        found = {"weight": ones, "deviance": metrics.of_rows(None, loss, rows.eta, Y)}
        if loss.classes:
            found["size"] = errors.mean(axis=1, keepdims=True)
            mean, Y = rows.by_class
            found["brier"] = (Y * (1 - 2 * mean) + mean**2).sum(axis=1, keepdims=True)
        else:
            found |= {
                "size": errors,
                "square": errors**2,
                "share": errors / np.where(Y > 0, Y, np.nan),
            }
            found["below"] = (Y <= mean + 1e-12 * np.abs(mean)) * 1.0
    return found | {"actual": rows.outcome[0][:, None], "expected": rows.outcome[1][:, None]}


@dataclass(frozen=True, eq=False)
class Sums:
    """They add up over blocks of rows."""

    parts: dict[str, Array]

    @classmethod
    def of(cls, rows: Rows, reference: Vector | None = None) -> Self:
        """With a `reference` η, also what gives the deviance of a model with no inputs."""
        loss, weights, Y = rows.loss, rows.weights, rows.Y
        parts = {name: weights @ values for name, values in by_row(rows).items()}
        if loss.classes:
            mean, Y = rows.by_class
            if Y.shape[1] == 1:
                Y, mean = np.hstack([1 - Y, Y]), np.hstack([1 - mean, mean])
            chosen = mean.argmax(axis=1)[:, None] == np.arange(Y.shape[1])
            parts["confusion"] = (Y.T * weights) @ chosen
        return cls(parts if reference is None else parts | _beside(rows, reference))

    def __add__(self, other: Self) -> Self:
        return type(self)({name: own + other.parts[name] for name, own in self.parts.items()})

    def null_deviance(self, rows: Rows, reference: Vector) -> Vector:
        """A deviance about any η is that about the mean, plus the mean's own about that η."""
        mean = self.parts["null mean"] / self.parts["null weight"]
        own = metrics.of_rows(None, rows.loss, reference[None], mean[None])[0]
        if rows.loss.coupled:  # whose loss is not 0 at a mean that is not one class
            own -= metrics.of_rows(None, rows.loss, np.log(mean.clip(1e-300))[None], mean[None])[0]
        return np.asarray(self.parts["null"] - self.parts["null weight"] * own)


def _beside(rows: Rows, reference: Vector) -> dict[str, Array]:
    """An offset comes out of y: by subtraction, or under a log link by division."""
    loss, Y, weights, offset = rows.loss, rows.Y, rows.weights, rows.offset[:, None]
    total = weights @ metrics.of_rows(None, loss, reference + offset, Y)
    if loss.logarithmic and offset.any():
        Y, weights = Y / loss.mean(offset), weights * loss.information(offset)[:, 0]
    elif loss.quadratic:
        Y = Y - offset
    return {"null": total, "null mean": weights @ Y, "null weight": np.array(weights.sum())}
