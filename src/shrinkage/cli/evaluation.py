"""The `evaluate` command, and the file of `--test`. Neither loads scikit-learn."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shrinkage.cli.documents import as_json, evaluation_document
from shrinkage.cli.messages import Notices
from shrinkage.cli.outputs import check_outputs
from shrinkage.cli.progress import progress_bar
from shrinkage.cli.reading import column_or_number, opened
from shrinkage.errors import DataError
from shrinkage.files import Scan
from shrinkage.messages import File, Message, in_shell
from shrinkage.model.evaluation.findings import Findings
from shrinkage.model.evaluation.reading import answers_of, blocks, on_new_data
from shrinkage.model.evaluation.request import Request
from shrinkage.model.fitted import Model
from shrinkage.model.storage import store
from shrinkage.report.summary import evaluation_summary
from shrinkage.table.roles.pieces import located
from shrinkage.table.source import Source


def evaluate(args: Namespace, notices: Notices) -> None:
    with progress_bar("Evaluating"):
        model = store.load(args.model)
        request = Request.of(model, args.by, args.times, args.costs)
        table = opened(args.data, args)
        notices.say(*table.notices)
        check_outputs(args, [args.model, *table.paths])
        roles = {"y": args.target or None, "sample_weight": args.weights, "strata": args.strata}
        roles |= {x: column_or_number(table, getattr(args, x)) for x in ("offset", "exposure")}
        (found,), _ = on_new_data([model], table, roles, request)
        notices.say(*found.notes)
        found = replace(found, notes=tuple(map(in_shell, [*table.notices, *found.notes])))
        if args.report:
            from shrinkage.report.page import write_evaluation_report  # loads Matplotlib

            write_evaluation_report(found, args.report, args.title, args.command)
    if args.json:
        print(as_json(evaluation_document(found) | {"notes": found.notes}), flush=True)
    else:
        print(evaluation_summary(replace(found, notes=())), flush=True)
    if args.report:
        notices.say(f"Wrote the report {args.report!r}.")


@dataclass(frozen=True)
class TestFile:
    scan: Scan
    named: dict[str, tuple[str, ...]]  # role → the columns that play it

    def check(self, source: Source) -> None:
        """Read it through, so that a fault in it is met before the fit and not after."""
        each = blocks(source.schema, source.target.loss, self.scan, self.named, [])
        with located(Message(File(self.scan.label))):
            used = sum(answers_of(source.target, x, start).used.sum() for _, x, _, start in each)
        if not used:
            raise DataError(File(self.scan.label), " has no row with a target to test on.")

    def findings(self, models: Sequence[Model], notices: Notices) -> list[Findings]:
        with located(Message(File(self.scan.label))):
            found, _ = on_new_data(models, self.scan, self.named, Request())
        notes = [*found[0].notes, *found[0].census.notices(models[0])]
        notices.say(*(Message("In the test file: ", note) for note in notes))
        return found
