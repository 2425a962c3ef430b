"""The group lasso: minimise the loss + λ[(1 − a) Σ √p‖θ‖ over the blocks + aΣ|θⱼ|]."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from shrinkage.arguments import Blocks
from shrinkage.design.problems.base import Problem
from shrinkage.design.routes.objective import Objective
from shrinkage.design.scaling import Scaling
from shrinkage.design.workspace import Workspace
from shrinkage.errors import SettingError
from shrinkage.messages import Argument
from shrinkage.methods.axis import Axis
from shrinkage.methods.base import Chosen, Description
from shrinkage.methods.blocks import blocks_of, with_blocks
from shrinkage.methods.selecting import Selecting
from shrinkage.model.parts.results import GroupResult
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.penalties.groups import GroupPenalty
from shrinkage.settings import CRITERIA


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupLasso(Selecting):
    blocks: Blocks = None
    lasso_share: float = 0.0

    name = "group"
    criteria = CRITERIA

    def axes(self) -> tuple[Axis, ...]:
        if not (isinstance(self.lasso_share, Real) and 0 <= self.lasso_share <= 1):
            share = f" must be one number from 0 to 1, not {self.lasso_share!r}."
            raise SettingError(Argument("lasso_share"), share)
        return super().axes()

    def structured(self, scaling: Scaling, workspace: Workspace) -> Scaling:
        return with_blocks(scaling, self.blocks, workspace)

    def penalty_on(self, problem: Problem) -> ElasticNetPenalty:
        blocks, share = blocks_of(problem.scaling), float(self.lasso_share)
        counts, positive = np.bincount(blocks, problem.scaling.used), bool(self.positive)
        has_classes = isinstance(problem, Objective) and problem.outputs > 1
        if share == 1 or (counts.max(initial=0) <= 1 and not has_classes):
            return ElasticNetPenalty(positive=positive)
        return GroupPenalty(positive=positive, blocks=blocks, counts=counts, lasso_share=share)

    def describe(self, chosen: Chosen) -> Description:
        return Description(GroupResult(chosen.lams))
