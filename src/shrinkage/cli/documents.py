"""What `--json` prints. With several targets, a number that each has becomes a list."""

import json
import math
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np

from shrinkage.arrays import Array
from shrinkage.model.fitted import Model
from shrinkage.model.parts.lazy import now
from shrinkage.model.standings import Standings
from shrinkage.report.words.content import Evaluation
from shrinkage.report.words.of_comparison import cautions


def model_document(model: Model, test: Evaluation | None = None) -> dict[str, Any]:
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
    if (survival := model.survival) and (card := model.sample.scorecard):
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
    return document | {
        "tuning": model.tuning and asdict(model.tuning),
        "test": test and _test(model, test),
        "notes": [*model.training.notes, *model.cautions],
    }


def comparison_document(
    standings: Standings, models: dict[str, Model], tests: dict[str, Evaluation] | None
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


def _test(model: Model, test: Evaluation) -> dict[str, Any]:
    if card := test.scorecard:
        if card.concordance is not None:
            return {"rows": test.rows, "concordance": card.concordance}
        figures = {"rows": test.rows, "deviance": card.deviance}
        if card.confusion is None:
            return figures | {"mae": card.absolute_error}
        return figures | {"accuracy": card.accuracy, "auc": card.auc, "confusion": card.confusion}
    mse, r2 = model.shaped(np.array(test.mse)), model.shaped(np.array(test.r2))
    return {"rows": test.rows, "mse": mse, "rmse": np.sqrt(mse), "r2": r2}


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
