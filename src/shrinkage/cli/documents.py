"""What `--json` prints. With several targets, a number that each has becomes a list."""

from __future__ import annotations

import json
import math
from dataclasses import asdict
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkage.arrays import Array
from shrinkage.model.explanation.term_tests import can_test, check_hazards, term_tests
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.model.standings import Standings
from shrinkage.report.words.of_comparison import cautions

if TYPE_CHECKING:  # describing a model needs no PyArrow
    from shrinkage.model.evaluation.findings import Findings


def model_document(model: Model, test: Findings | None = None) -> dict[str, Any]:
    columns = model.training.schema.columns

    def by_term(values: Array) -> dict[str, Any]:
        return dict(zip(model.term_names, values.tolist(), strict=True))

    document = {
        "method": model.method,
        "family": model.loss.name,
        **({"formula": formula} if (formula := model.arguments.get("formula")) else {}),
        **({"smearing": model.shaped(model.own_units.smearing)} if model.own_units else {}),
        "rows": model.training.rows,
        "targets": model.target_names,
        **({"classes": model.training.classes.labels} if model.training.classes else {}),
        "intercept": model.shaped(model.intercept),
        "coef": {},  # a kernel has none for a column
    }
    if (survival := model.survival) and (card := model.sample.card):
        document["targets"] = survival.columns or model.target_names
        document |= {"events": survival.events, "strata": survival.strata}
        document |= {"concordance": card.concordance, "training_concordance": survival.concordance}
    if model.features is None:
        document["coef"] = by_term(model.shaped(model.estimates).T)
        document["selected"] = [columns[place] for place in model.selected]
    for name, (axes, value) in model.findings().items():
        document[name] = (
            by_term(value.T if "responses" in axes else value) if "terms" in axes else now(value)
        )
    if can_test(model):
        document["term_tests"] = term_tests(model)
    if survival and survival.checks is not None:
        document["hazard_checks"] = check_hazards(model)
    return document | {
        "tuning": model.tuning and asdict(model.tuning),
        "test": test and _test(model, test),
        "evaluation": test and evaluation_document(test),
        "notes": [*model.training.notes, *model.cautions],
    }


def comparison_document(
    standings: Standings, models: dict[str, Model], tests: dict[str, Findings] | None
) -> dict[str, Any]:
    best = models[standings.best.method]
    documents = {name: model_document(models[name], (tests or {}).get(name)) for name in models}
    return {
        "best": standings.best.method,
        "recommended": standings.recommended,
        "baseline": asdict(standings.baseline),
        "rows": best.training.rows,
        "targets": best.target_names,
        "table": [asdict(row) | {"test": documents[row.method]["test"]} for row in standings.table],
        "models": documents,
        "notes": [*best.training.notes, *chain(*cautions(standings, models))],
    }


def as_json(document: dict[str, Any]) -> str:
    return json.dumps(_strict(document), indent=2, allow_nan=False)


def evaluation_document(found: Findings) -> dict[str, Any]:
    ends = ("value", "lower", "upper")
    measures = {x: dict(zip(ends, own, strict=True)) for x, own in found.measures.items()}
    return {
        "rows": found.card.rows if found.scorecard else found.rows,
        "measures": measures,
        "table": found.table() if found.scorecard else [],
        "by": {name: found.table(name) for name in found.request.by if found.scorecard},
        "drift": found.census.indices(),
        "threshold": found.request.threshold,
    }


def _test(model: Model, test: Findings) -> dict[str, Any]:
    """The figures of its summary."""
    card, figures = test.card, dict[str, Any]()
    if model.survival:
        figures = {"concordance": card.concordance}
    elif model.loss.quadratic:
        mse = model.shaped(test.mse)
        figures = {"mse": mse, "rmse": np.sqrt(mse), "r2": model.shaped(test.r2)}
    elif card.confusion is None:
        figures = {"deviance": card.deviance, "mae": card.absolute_error}
    else:
        figures = {"deviance": card.deviance, "accuracy": card.accuracy, "auc": card.auc}
        figures["confusion"] = card.confusion
    return {"rows": card.rows} | figures


def _strict(value: Any) -> Any:
    """JSON has no infinity or NaN: they become "inf" and null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
