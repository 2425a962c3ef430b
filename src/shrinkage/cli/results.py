"""Saving, reporting and printing models, whether just fitted or, for `show`, loaded."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from shrinkage.cli.documents import as_json, comparison_document, model_document
from shrinkage.cli.messages import Notices
from shrinkage.cli.outputs import check_outputs
from shrinkage.cli.progress import progress_bar
from shrinkage.messages import in_shell
from shrinkage.model.fitted import Model
from shrinkage.model.standings import Standings
from shrinkage.model.storage import store
from shrinkage.report.presenting import Presentation
from shrinkage.report.summary import comparison_summary, model_summary

if TYPE_CHECKING:  # describing a model needs no PyArrow
    from shrinkage.model.evaluation.findings import Findings


@dataclass(frozen=True, eq=False)
class Outcome:
    """One model, or several with their standings."""

    models: dict[str, Model]
    standings: Standings | None = None
    tests: dict[str, Findings] | None = None

    @property
    def best(self) -> tuple[Model, Findings | None]:
        name = self.standings.best.method if self.standings else next(iter(self.models))
        return self.models[name], self.tests[name] if self.tests else None

    def worded(self, said: Collection[str] = ()) -> Self:
        """With its notes and cautions in terms of flags, and without those already said."""

        def fresh(notes: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(in_shell(note) for note in notes if note not in said)

        models = {
            name: replace(
                model,
                training=replace(model.training, notes=fresh(model.training.notes)),
                cautions=fresh(model.cautions),
            )
            for name, model in self.models.items()
        }
        standings = self.standings and replace(self.standings, notes=fresh(self.standings.notes))
        return replace(self, models=models, standings=standings)


def show(args: Namespace, notices: Notices) -> None:
    model = store.load(args.model)
    check_outputs(args, [args.model])
    deliver(Outcome({model.method: model}), args, notices)


def deliver(outcome: Outcome, args: Namespace, notices: Notices) -> None:
    """The files come first, so that a reader who closes the pipe early does not lose them."""
    model, _ = outcome.best
    if args.save:
        store.save(model, args.save)
    if args.report:
        with progress_bar("Writing the report"):
            _report(outcome.worded(), args)
    text = _document(outcome, notices) if args.json else _summary(outcome.worded(notices.said))
    print(text, flush=True)
    if args.save:
        notices.say(f"Saved the {model.method} model as {args.save!r}.")
    if args.report:
        notices.say(f"Wrote the report {args.report!r}.")


def _summary(outcome: Outcome) -> str:
    if outcome.standings:
        return comparison_summary(outcome.standings, outcome.models, outcome.tests)
    return model_summary(*outcome.best)


def _document(outcome: Outcome, notices: Notices) -> str:
    model, test = outcome.best
    if outcome.standings:
        document = comparison_document(outcome.standings, outcome.models, outcome.tests)
    else:
        document = model_document(model, test)
    notes = map(in_shell, [*notices.said, *document["notes"]])
    return as_json(document | {"notes": list(dict.fromkeys(notes))})


def _report(outcome: Outcome, args: Namespace) -> None:
    from shrinkage.report import page  # loads Matplotlib

    (model, test), path, command = outcome.best, args.report, args.command
    known = (*model.training.schema.inputs.columns, *model.target_names)
    spelled = {name.casefold(): name for name in known} | {name: name for name in known}
    labels = {
        spelled.get(name, spelled.get(name.casefold(), name)): text for name, text in args.labels
    }
    presentation = Presentation(args.title, labels, args.units)
    if outcome.standings:
        page.write_comparison_report(
            outcome.standings, outcome.models, path, command, outcome.tests, presentation
        )
    else:
        page.write_model_report(model, path, command, test, presentation)
