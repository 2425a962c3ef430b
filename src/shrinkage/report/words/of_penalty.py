"""What is said about a penalty's structure: its blocks, weights and limits."""

import numpy as np

from shrinkage.errors import counted
from shrinkage.model.fitted import Model
from shrinkage.model.parts.results import BlocksResult, ConcaveResult, GroupResult
from shrinkage.report.words.content import Table
from shrinkage.report.words.wording import number, series, setting, shortened

MOST_BLOCKS = 40
LONGEST_NAME = 48


def structure(model: Model) -> str:
    given, result, said = model.arguments, model.result, []
    if isinstance(result, GroupResult):
        said.append(_blocks(model))
    if isinstance(result, BlocksResult):
        silent = sum(not each for each in result.tau2.values())
        said.append(
            f"The evidence chose a prior variance for {counted(len(result.tau2), 'block')}"
            + (f", and set {silent:,} to 0." if silent else ".")
        )
    if isinstance(result, ConcaveResult):
        said.append("The penalty leaves large coefficients unshrunk.")
    if given.get("adaptive"):
        said.append("The penalty is adaptive: lighter on what a ridge fit found large.")
    if given.get("joint") and len(model.coef) > 1:
        said.append(f"All the {'classes' if model.loss.coupled else 'responses'} select together.")
    if limits := given.get("limits"):
        ranges = [_range(model, name, *ends) for name, ends in limits.items()]
        said.append(f"The coefficients keep to limits: {series(ranges, 6)}.")
    return " ".join(said)


def block_tables(model: Model) -> list[Table]:
    if not isinstance(result := model.result, BlocksResult):
        return []
    names = sorted(result.block_df, key=lambda name: -result.block_df[name])
    rows = [
        [name, f"{result.block_df[name]:.2f}", number(result.tau2[name] ** 0.5)]
        for name in names[:MOST_BLOCKS]
    ]
    note = "The prior's deviation is of the scaled coefficients."
    note += f" These are the largest {len(rows)} of {len(names):,}." * (len(names) > len(rows))
    return [Table("Blocks", ["block", "degrees of freedom", "prior sd"], rows, note)]


def _blocks(model: Model) -> str:
    blocks, share = model.arguments.get("blocks"), model.arguments.get("lasso_share")
    said = "Each column's terms are penalised as one block"
    if isinstance(blocks, dict | list):
        labels = dict.fromkeys(blocks.values() if isinstance(blocks, dict) else blocks)
        names = [shortened(str(label), LONGEST_NAME) for label in labels if label is not None]
        said = f"Columns are penalised in blocks: {series(names, 6)}"
    return f"{said}, with lasso_share={setting(share)} for single terms." if share else f"{said}."


def _range(model: Model, name: str, low: float | None, high: float | None) -> str:
    schema = model.training.schema
    own = [term == name for term in schema.terms] | (np.array(schema.columns) == name)[
        schema.owners
    ]
    ends = [end if end is not None and np.isfinite(end) else None for end in (low, high)]
    reached = np.isin(model.coef[:, own], [end for end in ends if end is not None]).any()
    parts = [
        f"{sign} {setting(end)}" for sign, end in zip("≥≤", ends, strict=True) if end is not None
    ]
    return f"{shortened(name, LONGEST_NAME)} {' and '.join(parts) or 'free'}" + " (reached)" * bool(
        reached
    )
