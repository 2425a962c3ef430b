"""Summaries for a terminal or a notebook. Making one needs neither Numba nor Matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from shrinkage.model.fitted import Model
from shrinkage.model.standings import Standings
from shrinkage.report.text import as_text
from shrinkage.report.words.content import Content
from shrinkage.report.words.of_comparison import comparison_content
from shrinkage.report.words.of_evaluation import evaluation_content
from shrinkage.report.words.of_model import model_content

if TYPE_CHECKING:  # describing a model needs no PyArrow
    from shrinkage.model.evaluation.findings import Findings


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


def model_summary(model: Model, test: Findings | None = None) -> Summary:
    return Summary.of(model_content(model, test))


def comparison_summary(
    standings: Standings, models: dict[str, Model], tests: dict[str, Findings] | None = None
) -> Summary:
    return Summary.of(comparison_content(standings, models, tests))


def evaluation_summary(found: Findings) -> Summary:
    return Summary.of(evaluation_content(found))
