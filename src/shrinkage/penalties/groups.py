"""The penalty of the group lasso, and of responses that select together."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csc_array

from shrinkage.arrays import Array, Index, Matrix, Vector, ratio
from shrinkage.penalties.elastic_net import ElasticNetPenalty
from shrinkage.penalties.form import PenaltyForm


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupPenalty(ElasticNetPenalty):
    """λ[(1 − a) Σ √p‖θ‖ over the blocks + aΣ|θⱼ|] + λ₂Σθⱼ². A block spans all the classes."""

    blocks: Index  # of each term
    counts: Vector  # p, for each block
    lasso_share: float = 0.0  # a
    across_responses: bool = False

    @property
    def joint(self) -> bool:
        return self.across_responses

    @property
    def groups(self) -> Index:
        return self.blocks

    def entry_lams(self, terms: Index, gradients: Array) -> Matrix:
        """The root of ‖(gradients − aλ)₊‖ = (1 − a)√p·λ, which Newton's method climbs to."""
        share, blocks, count = self.lasso_share, self.blocks[terms], len(terms)
        members = csc_array(
            (np.ones(count), blocks, np.arange(count + 1)), (len(self.counts), count)
        )
        rates, left = (1 - share) * np.sqrt(self.counts)[:, None], gradients
        lams = np.zeros((len(rates), gradients.shape[2]))
        while True:
            sizes = np.sqrt(members @ np.einsum("jkl,jkl->jl", left, left))
            falling = rates + (share and share * ratio(members @ left.sum(axis=1), sizes))
            lams += (step := ratio(sizes - rates * lams, falling))
            if not share or not (step > 1e-13 * lams).any():
                return lams[blocks]
            left = (gradients - share * lams[blocks, None]).clip(0)

    def from_lasso(
        self, lasso: PenaltyForm, terms: Index, weights: Vector, lams: Vector
    ) -> PenaltyForm:
        share, blocks = self.lasso_share, self.blocks[terms]
        norms = (1 - share) * np.sqrt(self.counts[blocks])[:, None] * lasso.l1
        return replace(lasso, l1=share * lasso.l1, norms=norms, blocks=blocks)
