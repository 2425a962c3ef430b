import pytest
from families.conftest import as_if_large

from shrinkage.solvers.paths.oracles import choose, sweeps
from shrinkage.solvers.paths.quadratic import exact, model

__all__ = ["as_if_large"]


@pytest.fixture
def as_if_wide(as_if_large, monkeypatch):
    """Few terms take the ways of many: rows in place of a Hessian, and cycles of a factor."""
    for module in choose, sweeps:
        monkeypatch.setattr(module, "MOST_FORMED", 0)
    for module in model, exact:
        monkeypatch.setattr(module, "FEW", 0)
