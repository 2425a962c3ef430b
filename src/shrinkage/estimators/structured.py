"""The estimators whose penalties have blocks, or level off."""

from dataclasses import KW_ONLY, dataclass

from shrinkage.arguments import Blocks, Numbers
from shrinkage.estimators.base import Regressor
from shrinkage.methods import concave, group_lasso


@dataclass(eq=False, repr=False)
class GroupLasso(Regressor):
    """The group lasso: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + λ[(1 − a) Σ √p‖θ_g‖ + aΣ|θⱼ|].

    The first sum is over the blocks g, each of p terms, and θⱼ = βⱼsⱼ. A block enters or leaves
    whole, for all the classes at once.

    Args:
        lam: λ. A number is fitted as it is, a sequence is tuned over, and None builds a grid.
        blocks: A label for each column, or a dict from names to labels. A column with no label is
            a block of its own, so by default each text column or formula term is one.
        lasso_share: a. Above 0, terms within a block may be 0 too: the sparse-group lasso.
        positive: Allow no negative coefficient.

    Attributes:
        lam_: λ, as given or tuned.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> serum = {f"s{i}": "serum" for i in range(1, 7)}
        >>> sh.GroupLasso(30_000, blocks=serum).fit(X, y).selected_
        ['bmi']
    """

    lam: Numbers = None
    blocks: Blocks = None
    lasso_share: float = 0.0
    _: KW_ONLY
    positive: bool = False

    _method = group_lasso.GroupLasso


@dataclass(eq=False, repr=False)
class MCP(Regressor):
    """The minimax concave penalty: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + 2W Σρ(|θⱼ|).

    Here θⱼ = βⱼsⱼ, W = Σw and a = λ/2W. The slope is ρ′(t) = (a − t/γ)₊.
    The objective is not convex. The fit is the stationary point that the path from the empty model
    reaches, for one `lam` too.

    Args:
        lam: λ. A number is fitted as it is, a sequence is tuned over, and None builds a grid.
        gamma: γ, above 1: a θ beyond γa is not shrunk. A sequence is tuned over.
        positive: Allow no negative coefficient.

    Attributes:
        lam_: λ, as given or tuned.
        gamma_: γ, as given or tuned.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> sh.MCP(20_000).fit(X, y).selected_
        ['bmi', 's5']
    """

    lam: Numbers = None
    gamma: Numbers = 3.0
    _: KW_ONLY
    positive: bool = False

    _method = concave.MCP


@dataclass(eq=False, repr=False)
class SCAD(Regressor):
    """The smoothly clipped penalty: minimise Σ wᵢ(yᵢ − b₀ − xᵢ·β)² + 2W Σρ(|θⱼ|).

    Here θⱼ = βⱼsⱼ, W = Σw and a = λ/2W. ρ′(t) is a up to t = a, then (γa − t)₊/(γ − 1).
    The objective is not convex. The fit is the stationary point that the path from the empty model
    reaches, for one `lam` too.

    Args:
        lam: λ. A number is fitted as it is, a sequence is tuned over, and None builds a grid.
        gamma: γ, above 2: a θ beyond γa is not shrunk. A sequence is tuned over.
        positive: Allow no negative coefficient.

    Attributes:
        lam_: λ, as given or tuned.
        gamma_: γ, as given or tuned.

    Examples:
        >>> import shrinkage as sh
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        >>> sh.SCAD(20_000).fit(X, y).selected_
        ['bmi', 's5']
    """

    lam: Numbers = None
    gamma: Numbers = 3.7
    _: KW_ONLY
    positive: bool = False

    _method = concave.SCAD
