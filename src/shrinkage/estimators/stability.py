"""Which columns would be selected again."""

import os
from functools import partial
from typing import TYPE_CHECKING

from shrinkage.arguments import Data, Values
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError
from shrinkage.estimators.base import Regressor
from shrinkage.jobs.stability_selection import Resampling
from shrinkage.model.selections import Selections
from shrinkage.report.summary import Summary
from shrinkage.report.words.of_stability import stability_content
from shrinkage.table.intake.family import for_family
from shrinkage.table.intake.formulas import with_formula
from shrinkage.table.intake.inputs import Inputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Stability:
    """What `stability` found. Columns go by name, or for an array by number.

    Attributes:
        frequency: For each column, the share of the half-samples that chose it.
        selected: The stable columns, the most often chosen first, and then any kept ones.
        threshold: The frequency that a stable column has reached.
    """

    def __init__(self, found: Selections) -> None:
        self._found, self.threshold = found, found.threshold
        keys: list[str | int] = list(found.columns if found.named else range(len(found.columns)))
        self.frequency = dict(zip(keys, found.shares.tolist(), strict=True))
        self.selected = [keys[place] for place in (*found.stable, *found.kept.nonzero()[0])]

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def summary(self) -> Summary:
        """The stable columns, and the runners-up."""
        return Summary.of(stability_content(self._found))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The highest frequencies, beside the threshold."""
        from shrinkage.report.plots.plot_stability import plot_stability

        return plot_stability(self._found, ax)

    def report(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write both as one self-contained HTML page."""
        from shrinkage.report.page import write_stability_report

        write_stability_report(self._found, path, title)


def stability(
    estimator: Regressor,
    X: Data,
    y: Values | None = None,
    resamples: int = 100,
    false_positives: float = 1,
    *,
    sample_weight: Values | None = None,
    groups: Values | None = None,
    time: Values | None = None,
    offset: Values | None = None,
    exposure: Values | None = None,
    strata: Values | None = None,
) -> Stability:
    """Select on many halves of the rows, and keep the columns that nearly all agree on.

    Each half takes the first few columns to enter the estimator's path; nothing is tuned. Where its
    penalty or size is fixed, each takes all that this selects. The other arguments are `fit`'s.

    Columns compete on equal terms: `scale="auto"` standardises 0/1 columns too, and a column of
    many levels must pass a higher bar. Beside such a column, subsets are grown by tests.

    Args:
        estimator: One that selects, such as `Lasso()`. Its `random_state` seeds the halves.
        resamples: The number of halves, which come in complementary pairs.
        false_positives: The most columns with no effect that may be expected among `selected`.
    """
    if not isinstance(estimator, Regressor):
        raise SettingError(f"stability takes an estimator, such as Lasso(), not {estimator!r}.")
    plan = Resampling(estimator._recipe(), resamples, false_positives)
    settings = plan.recipe.settings
    inputs = Inputs(X, y, sample_weight, groups, time, offset, exposure, strata).keeping(
        settings.keep
    )
    inputs = for_family(with_formula(inputs, settings.formula), settings.family)
    arrange = partial(plan.workspace, seed=settings.draw_seed())
    return Stability(plan.on(Workspace.open(inputs, settings, arrange)))
