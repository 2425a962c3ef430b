"""The `effect` command."""

from argparse import Namespace
from dataclasses import asdict, replace

from shrinkage.catalogue import METHODS
from shrinkage.cli.documents import as_json
from shrinkage.cli.messages import Notices
from shrinkage.cli.progress import progress_bar
from shrinkage.cli.reading import opened
from shrinkage.jobs.effect import estimate
from shrinkage.jobs.recipe import Recipe
from shrinkage.jobs.study import Study
from shrinkage.report.text import as_text
from shrinkage.report.words.of_effect import effect_content
from shrinkage.settings import Settings
from shrinkage.table.intake.inputs import Inputs


def effect(args: Namespace, notices: Notices) -> None:
    with progress_bar("Estimating"):
        table = opened(args.data, args, drop=args.drop, categorical=args.categorical)
        notices.say(*table.notices)
        inputs = Inputs(table, table.find(args.target), groups=args.groups, drop_untargeted=True)
        settings = Settings(formula=args.controls, random_state=args.random_state)
        study = Study.of(inputs, args.treatment)
        found = estimate(study, Recipe(METHODS[args.method].make(), settings))
    notices.say(*found.notes)
    content = replace(effect_content(found), notes=())
    print(as_json(asdict(found)) if args.json else as_text(content), flush=True)
