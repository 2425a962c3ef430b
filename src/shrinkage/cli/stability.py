"""The `stability` command."""

from argparse import Namespace
from dataclasses import replace

from shrinkage.cli.cluster import on_cluster
from shrinkage.cli.documents import as_json
from shrinkage.cli.job import Job
from shrinkage.cli.messages import Notices
from shrinkage.cli.method_flags import method_of
from shrinkage.cli.progress import progress_bar
from shrinkage.design.workspace import Workspace
from shrinkage.jobs.recipe import Recipe
from shrinkage.jobs.stability_selection import Resampling
from shrinkage.messages import in_shell
from shrinkage.report.text import as_text
from shrinkage.report.words.of_stability import stability_content


def stability(args: Namespace, notices: Notices) -> None:
    with progress_bar("Resampling"):
        job = Job.of(args, notices, method := method_of(args))
        recipe = Recipe(method, job.settings.under(job.inputs.loss))
        plan, seed = Resampling(recipe, args.resamples, args.false_positives), args.random_state
        with on_cluster(job.cluster):
            found = plan.on(
                Workspace.open(job.inputs, job.settings, lambda x: plan.workspace(x, seed))
            )
    notices.say(*found.notes)
    found = replace(found, notes=tuple(map(in_shell, notices.said)))
    if args.report:
        from shrinkage.report.page import write_stability_report

        write_stability_report(found, args.report, args.title, args.command)
    document = {
        "method": found.method,
        "rows": found.rows,
        "selected": [found.columns[place] for place in (*found.stable, *found.kept.nonzero()[0])],
        "threshold": found.threshold,
        "frequency": dict(zip(found.columns, found.shares.tolist(), strict=True)),
        "notes": found.notes,
    }
    content = stability_content(found)
    content = replace(content, answer=list(map(in_shell, content.answer)), notes=())
    print(as_json(document) if args.json else as_text(content), flush=True)
    if args.report:
        notices.say(f"Wrote the report {args.report!r}.")
