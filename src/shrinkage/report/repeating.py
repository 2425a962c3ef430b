"""The Python that repeats a run."""

from dataclasses import fields
from typing import Any

from shrinkage.catalogue import METHODS
from shrinkage.model.fitted import Model
from shrinkage.settings import Settings
from shrinkage.terms.formula import parse

# Those that compare takes.
_SHARED = (
    "formula",
    "cv",
    "rule",
    "scale",
    "keep",
    "missing",
    "random_state",
    "family",
    "metric",
    "device",
    "preprocess",
)
_PREAMBLE = "import shrinkage\n\n# X and y are your data. Add any sample_weight, groups or time.\n"


def fit_call(model: Model) -> str:
    data = ", ".join([*_data(model), *_offsets(model)])
    return f"{_PREAMBLE}model = {_estimator(model, _changed(model))}.fit({data})"


def compare_call(models: dict[str, Model]) -> str:
    changed = [_changed(model) for model in models.values()]
    shared = {
        name: value
        for name, value in changed[0].items()
        if name in _SHARED and all(name in each and each[name] == value for each in changed)
    }
    methods = [
        _estimator(model, own)
        if own.keys() - {"direction", "max_nodes"} or model.method not in METHODS
        else repr(model.method)
        for model, each in zip(models.values(), changed, strict=True)
        for own in [{name: value for name, value in each.items() if name not in shared}]
    ]
    arguments = [
        *_data(next(iter(models.values()))),
        f"methods=[{', '.join(methods)}]",
        *_keywords(shared),
        *_offsets(next(iter(models.values()))),
    ]
    lines = "".join(f"    {argument},\n" for argument in arguments)
    return f"{_PREAMBLE}comparison = shrinkage.compare(\n{lines})"


def _data(model: Model) -> list[str]:
    formula = model.arguments.get("formula")
    return ["X"] if formula and parse(formula).targets else ["X", "y"]


def _offsets(model: Model) -> list[str]:
    roles, survival = dict[str, object](model.training.offsets), model.survival
    if survival and survival.strata:
        roles["strata"] = survival.strata_column
    return [f"{role}={repr(name) if name else role}" for role, name in roles.items()]


def _changed(model: Model) -> dict[str, Any]:
    """The arguments that are not at their defaults."""
    entry = METHODS.get(model.method)
    defaults = {each.name: each.default for each in fields(Settings)}
    defaults |= vars(entry.kind()) if entry else {}
    return {
        name: value
        for name, value in model.arguments.items()
        if name != "estimator" and value != defaults.get(name)
    }


def _estimator(model: Model, arguments: dict[str, Any]) -> str:
    entry = METHODS.get(model.method)
    home = "shrinkage." if entry and entry.kind.__module__.startswith("shrinkage.") else ""
    return f"{home}{model.arguments['estimator']}({', '.join(_keywords(arguments))})"


def _keywords(arguments: dict[str, Any]) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in arguments.items()]


def _literal(value: Any) -> str:
    """`repr`, but for infinity, which has no literal."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_literal(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return "float('inf')" if value == float("inf") else repr(value)
