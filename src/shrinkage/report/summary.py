"""Summaries for a terminal or a notebook. Making one needs neither Numba nor Matplotlib."""

from typing import Self

from shrinkage.model.fitted import Model
from shrinkage.model.standings import Standings
from shrinkage.report.text import as_text
from shrinkage.report.words.content import Content, Evaluation
from shrinkage.report.words.of_comparison import comparison_content
from shrinkage.report.words.of_model import model_content


class Summary(str):
    """Text that a prompt shows without quotes, and that a notebook shows with real tables."""

    _content: Content

    @classmethod
    def of(cls, content: Content) -> Self:
        summary = cls(as_text(content))
        summary._content = content
        return summary

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from shrinkage.report.markup import rendered

        return rendered("notebook.html", content=self._content)


def model_summary(model: Model, test: Evaluation | None = None) -> Summary:
    return Summary.of(model_content(model, test))


def comparison_summary(
    standings: Standings, models: dict[str, Model], tests: dict[str, Evaluation] | None = None
) -> Summary:
    return Summary.of(comparison_content(standings, models, tests))
