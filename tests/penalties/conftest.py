import pytest
from families.conftest import as_if_large

from shrinkage.solvers.blocks import least, walk

__all__ = ["as_if_large"]


@pytest.fixture
def as_if_wide(as_if_large, monkeypatch):
    """Few terms take the ways of many: working sets, and products in place of a factor."""
    monkeypatch.setattr(walk, "FEW", 0)
    monkeypatch.setattr(walk, "LEAST_ADDED", 2)
    monkeypatch.setattr(least, "FEW", 0)
