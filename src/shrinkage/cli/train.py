"""The commands that fit: `fit`, `compare` and `demo`."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import fields, replace

import pyarrow as pa

from shrinkage.cli.cluster import on_cluster
from shrinkage.cli.evaluation import held_out_errors
from shrinkage.cli.job import Job
from shrinkage.cli.messages import Notices
from shrinkage.cli.method_flags import METHOD_ARGUMENTS
from shrinkage.cli.outputs import check_outputs
from shrinkage.cli.progress import progress_bar
from shrinkage.cli.results import Outcome, deliver
from shrinkage.comparison import DEFAULT_METHODS, Plan, compare_on
from shrinkage.design.folds import hold_out
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError, counted
from shrinkage.fitting import fit_on
from shrinkage.messages import flag
from shrinkage.methods.base import Method
from shrinkage.methods.catalogue import METHODS
from shrinkage.recipe import Recipe
from shrinkage.settings import Settings
from shrinkage.table.inputs import Inputs
from shrinkage.table.source import Source


def fit(args: Namespace, notices: Notices) -> None:
    with progress_bar(f"Fitting {args.method}"):
        method = _method(args)
        job = Job.of(args, notices)
        recipe = Recipe(method, job.settings)
        outcome = _run(job, notices, recipe, lambda on: Outcome({method.name: fit_on(recipe, on)}))
    deliver(outcome, args, notices)


def compare(args: Namespace, notices: Notices) -> None:
    if args.criterion not in ("auto", "cv"):
        raise SettingError(
            f"compare tunes every method on its folds. For --criterion {args.criterion}, use fit."
        )
    names = list(dict.fromkeys(args.methods or DEFAULT_METHODS))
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
        outcome = _compared(job, DEFAULT_METHODS, notices)
    deliver(outcome, args, notices)


def _method(args: Namespace) -> Method:
    make = METHODS[args.method]
    own = [field.name for field in fields(make()) if field.name in METHOD_ARGUMENTS]  # type: ignore[arg-type]
    given = {name: value for name, value in vars(args).items() if name in METHOD_ARGUMENTS}
    if foreign := [flag(name) for name in given if name not in own]:
        takes = f"Its own flags are {', '.join(map(flag, own))}." if own else "It has no settings."
        raise SettingError(f"{args.method} does not take {' or '.join(foreign)}. {takes}")
    method = make(**given)
    method.axes()  # checks the values, before any file is read
    return method


def _compared(job: Job, names: Sequence[str], notices: Notices) -> Outcome:
    plan = Plan(job.settings, names)

    def work(workspace: Workspace) -> Outcome:
        with warnings.catch_warnings(record=True) as caught:
            standings, models = compare_on(plan, workspace)
        # A warning does not say which method it is about. The results give those by name.
        named = {caution for model in models.values() for caution in model.cautions}
        notices.say(*(text for each in caught if (text := str(each.message)) not in named))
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
        if held := workspace.source.held_out:
            errors = held_out_errors(models, held)
        elif job.test:
            errors, notes = job.test.errors(models)
            notices.say(*notes)
        else:
            return outcome
    return replace(outcome, tests=dict(zip(outcome.models, errors.evaluations(), strict=True)))


def _split(source: Source, share: float, seed: int) -> Source:
    kept = hold_out(source, share, seed)
    if source.loaded and not (kept.loaded and kept.held_out and kept.held_out.loaded):
        raise SettingError(
            f"--holdout {share:g} of {counted(len(source.loaded), 'row')} leaves none to "
            f"{'test on' if kept.loaded else 'fit'}."
        )
    part = "groups" if source.groups else "rows, the latest," if source.times else "rows"
    source.notes.append(f"Held out {100 * share:g}% of the {part} and fitted only the rest.")
    return kept
