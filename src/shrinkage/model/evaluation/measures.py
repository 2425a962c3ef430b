"""The measures of any model but Cox's.

Their values are of all the rows. Their standard errors are by the delta method, and may be from a
sample of them. They take the rows to be independent, and hold whatever the weights stand for.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkage.arrays import Matrix, Vector, ratio
from shrinkage.losses import metrics
from shrinkage.model.evaluation import intervals, ranking
from shrinkage.model.evaluation.rows import Rows, ranked
from shrinkage.model.evaluation.sums import Sums, by_row
from shrinkage.model.parts.scorecard import Measure, Scorecard
from shrinkage.model.prediction.outcomes import null_fit
from shrinkage.terms.formula import Transform


@dataclass(frozen=True, eq=False)
class Whole:
    """What is known of all the rows, where `Measuring` has only a sample of them."""

    rows: int
    sums: Sums
    null_deviance: Vector | None
    rankings: Sequence[Matrix]


class Measuring:
    def __init__(self, rows: Rows, transform: Transform | None, whole: Whole | None = None) -> None:
        self._rows, self._values, self._each = rows, by_row(rows), rows.rankings()
        found = [ranked(*each) for each in self._each]
        self._places = [places for _, places in found]
        whole = whole or Whole(len(rows), Sums.of(rows), None, [totals for totals, _ in found])
        self.count, self.rankings, self._sums = whole.rows, whole.rankings, dict(whole.sums.parts)
        bare = rows.loss.for_null(rows.Y[:, 0], rows.weights, rows.offset)
        null = null_fit(bare, transform, rows.Y, rows.weights, rows.offset)
        self._values["null"] = metrics.of_rows(None, bare, null, rows.Y)
        self._sums["null"] = whole.null_deviance  # type: ignore[assignment]
        if whole.null_deviance is None:
            own, null = (rows.weights @ self._values[name] for name in ("deviance", "null"))
            self._sums["null"] = ratio(self._sums["deviance"] * null, own)
            self._sums["null"] += (own == 0) * null

    def mean(self, name: str) -> Vector:
        """For each response."""
        return np.asarray(self._sums[name] / self._sums["weight"])

    @property
    def explained(self) -> Vector:
        return 1 - ratio(self._sums["deviance"], self._sums["null"], np.nan)

    def scorecard(self) -> Scorecard:
        loss, confusion = self._rows.loss, self._sums.get("confusion")
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            left, high, low = self._ratio("deviance", "null")
            measures = {"explained": (1 - left, 1 - low, 1 - high)}
            measures["actual_over_expected"] = self._ratio("actual", "expected")
            if loss.classes == "ordered":  # a total of places means nothing
                del measures["actual_over_expected"]
            measures |= self._of_classes() if loss.classes else self._of_numbers()
        return Scorecard(
            self.count,
            float(self.mean("deviance").mean()),
            float(self.mean("size").mean()),
            measures["auc"][0] if loss.classes else None,
            confusion,
            None if loss.classes else float(self.mean("below").mean()),
            measures=measures,
            tenths=ranking.tenths(self.rankings[0]),
        )

    def _of_numbers(self) -> dict[str, Measure]:
        square, low, high = np.sqrt(np.clip(self._ratio("square"), 0, None)).tolist()
        found = {"rmse": (square, low, high), "mae": self._ratio("size")}
        if not np.isnan(self._sums["share"]).any():
            found["mape"] = self._ratio("share")
        if self._rows.loss.logarithmic:
            (sizes, actual, _), (weights, y, _) = self.rankings[0], self._rows.totals
            stderr = self._stderr(ranking.area_influence(y, weights, self._places[0]))
            found["gini"] = intervals.plain(2 * ranking.area(actual, sizes) - 1, 2 * stderr, -1, 1)
        return found

    def _of_classes(self) -> dict[str, Measure]:
        rows, areas, influences = self._rows, [], []
        for at in range(rows.loss.several, len(self.rankings)):
            (sizes, actual, _), (weights, y, _) = self.rankings[at], self._each[at][1]
            if not np.isnan(area := ranking.area(actual, (sizes - actual).clip(0))):
                areas.append(area)
                influences.append(ranking.area_influence(y, weights - y, self._places[at]))
        found = {"auc": (np.nan,) * 3, "brier": self._ratio("brier")}
        if areas:
            stderr = self._stderr(np.mean(influences, axis=0))
            found["auc"] = intervals.plain(float(np.mean(areas)), stderr, 0, 1)
        if rows.loss.several:
            right = float(self._sums["confusion"].trace() / self._sums["confusion"].sum())
            return {"accuracy": intervals.of_share(right, self.count * evenness(rows))} | found
        for name, free in ("calibration_slope", True), ("calibration_intercept", False):
            value, influence = ranking.calibration(self.rankings[0], rows, free)
            found[name] = intervals.plain(value, self._stderr(influence))
        return found

    def _ratio(self, above: str, below: str = "weight") -> Measure:
        """Of two sums, averaged over the responses."""
        weights, top, bottom = self._rows.weights, self._values[above], self._values[below]
        own, total = weights @ top, weights @ bottom
        influence = weights * ((top - own / total * bottom) / total).mean(axis=1)
        stderr = self._stderr(influence) * np.sqrt(len(weights) / np.float64(len(weights) - 1))
        return intervals.of_positive(float(np.mean(self._sums[above] / self._sums[below])), stderr)

    def _stderr(self, influence: Vector) -> float:
        return float(np.sqrt(influence @ influence * len(influence) / self.count))


def evenness(rows: Rows) -> float:
    """What a row counts for, where the weights differ (Kish)."""
    shares = rows.weights / rows.weights.sum()
    return float(1 / (shares @ shares) / len(rows))
