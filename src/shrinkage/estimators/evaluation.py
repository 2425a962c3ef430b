"""What `evaluate` gives."""

import os
from typing import TYPE_CHECKING, Any

from shrinkage.model.evaluation.findings import Findings
from shrinkage.report.summary import Summary, evaluation_summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Evaluation:
    """How a model did on new rows.

    Attributes:
        measures: From each measure's name to its value and the ends of its 95% interval. It is
            empty where the rows have no target.
        drift: From each column, and `"prediction"`, to its population stability index against the
            training rows. It is empty for a model that was saved without its training bands.
        threshold: With `costs`, the chance above which acting costs least.
        rows: The number that were read.
    """

    def __init__(self, found: Findings) -> None:
        self._found, self.rows, self.threshold = found, found.rows, found.request.threshold
        self.measures, self.drift = found.measures, found.census.indices()

    def table(self, by: str | int | None = None) -> list[dict[str, Any]]:
        """Rows of `group`, `weight` (or exposure), and the totals `actual` and `expected`.

        Args:
            by: A column, whose bands or levels are the groups. By default they are tenths of the
                prediction. Of a long table, only the columns given to `evaluate` are kept.
        """
        return self._found.table(by)

    def summary(self) -> Summary:
        """Whether the model holds, where it does not, and which columns have moved."""
        return evaluation_summary(self._found)

    def plot(
        self, kind: str = "lift", ax: "Axes | None" = None, column: str | int | None = None
    ) -> "Axes":
        """Draw onto `ax`, or onto a new figure.

        Args:
            kind: `"lift"`, `"calibration"`, `"actual"` or `"drift"`; for classes `"roc"`; for two
                classes `"decision"`.
            ax: Matplotlib's axes.
            column: For `"actual"`.
        """
        from shrinkage.report.plots.plot_evaluation import plot_evaluation

        return plot_evaluation(self._found, kind, ax, column)

    def report(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write one self-contained HTML page."""
        from shrinkage.report.page import write_evaluation_report

        write_evaluation_report(self._found, path, title)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
