"""The commands that fit: `fit`, `compare` and `demo`."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

import pyarrow as pa

from shrinkage.cli.cluster import on_cluster
from shrinkage.cli.job import Job
from shrinkage.cli.messages import Notices
from shrinkage.cli.method_flags import method_of
from shrinkage.cli.outputs import check_outputs
from shrinkage.cli.progress import progress_bar
from shrinkage.cli.results import Outcome, deliver
from shrinkage.design.folds import hold_out
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError, counted
from shrinkage.jobs.comparison import DEFAULT_METHODS, Plan, compare_on
from shrinkage.jobs.fitting import fit_on
from shrinkage.jobs.recipe import Recipe
from shrinkage.jobs.scoring import on_held_out
from shrinkage.messages import Argument
from shrinkage.model.evaluation.findings import Findings
from shrinkage.settings import Settings
from shrinkage.table.intake.inputs import Inputs
from shrinkage.table.source import Source


def fit(args: Namespace, notices: Notices) -> None:
    with progress_bar(f"Fitting {args.method}"):
        job = Job.of(args, notices, method_of(args))
        method = method_of(args, job.unit)
        recipe = Recipe(method, job.settings.under(job.inputs.loss))
        outcome = _run(job, notices, recipe, lambda on: Outcome({method.name: fit_on(recipe, on)}))
    deliver(outcome, args, notices)


def compare(args: Namespace, notices: Notices) -> None:
    if args.criterion not in ("auto", "cv"):
        raise SettingError(
            "compare tunes every method on its folds. For ",
            Argument("criterion", args.criterion),
            ", use fit.",
        )
    names = list(dict.fromkeys(args.methods or ()))
    with progress_bar("Comparing"):
        outcome = _compared(Job.of(args, notices), names, notices)
    deliver(outcome, args, notices)


def demo(args: Namespace, notices: Notices) -> None:
    check_outputs(args)
    with progress_bar("Comparing"):
        from sklearn.datasets import load_diabetes

        diabetes = load_diabetes(scaled=False)
        target = "progression"
        table = pa.table([*diabetes.data.T, diabetes.target], [*diabetes.feature_names, target])
        job = Job(Inputs(table, target), Settings(missing="mean"))
        notices.say("The data: 442 patients, and how far their diabetes progressed in a year.")
        outcome = _compared(job, (), notices)
    deliver(outcome, args, notices)


def _compared(job: Job, names: Sequence[str], notices: Notices) -> Outcome:
    plan = Plan(job.settings, names or DEFAULT_METHODS, unasked=not names)

    def work(workspace: Workspace) -> Outcome:
        standings, models = compare_on(plan, workspace)
        return Outcome(models, standings)

    return _run(job, notices, plan, work)


def _run(
    job: Job, notices: Notices, plan: Recipe | Plan, work: Callable[[Workspace], Outcome]
) -> Outcome:
    """Do the work on the rows to fit, and test its models on any others."""
    seed = job.settings.draw_seed()

    def arrange(source: Source) -> Workspace:
        notices.say(*source.notes)
        if job.holdout:
            source = _split(source, job.holdout, seed)
        if job.test:
            job.test.check(source)
        return plan.workspace(source, seed)

    with on_cluster(job.cluster):
        workspace = Workspace.open(job.inputs, job.settings, arrange)
        outcome = work(workspace)
        models = list(outcome.models.values())
        notices.say(*models[0].training.notes)
        if not (workspace.source.held_out or job.test):
            return outcome
        tests: dict[str, Findings] = {}
        for learnt, own in groupby(outcome.models, lambda name: outcome.models[name].is_learnt):
            names = list(own)
            models = [outcome.models[name] for name in names]
            if job.test:
                found = job.test.findings(models, notices)
            else:
                held = workspace.variant(job.settings.preprocess, learnt).source.held_out
                assert held is not None
                found = on_held_out(models, held)
            tests |= dict(zip(names, found, strict=True))
    return replace(outcome, tests=tests)


def _split(source: Source, share: float, seed: int) -> Source:
    kept = hold_out(source, share, seed)
    if source.loaded and not (kept.loaded and kept.held_out and kept.held_out.loaded):
        raise SettingError(
            Argument("holdout", share),
            f" of {counted(len(source.loaded), 'row')} leaves none to "
            f"{'test on' if kept.loaded else 'fit'}.",
        )
    part = "groups" if source.groups else "rows, the latest," if source.times else "rows"
    source.notes.append(f"Held out {100 * share:g}% of the {part} and fitted only the rest.")
    return kept
