import pytest

from shrinkage.design import sample
from shrinkage.design.routes import family
from shrinkage.solvers.paths.oracles import base as oracles


@pytest.fixture
def as_if_large(monkeypatch):
    """A small table takes the ways of a large one: shared Hessians, passes, and working sets."""
    monkeypatch.setattr(oracles, "CHEAP", 0)
    monkeypatch.setattr(oracles, "LEAST_SCREENED", 0)
    monkeypatch.setattr(family, "MOST_COPIED", 0)
    monkeypatch.setattr(sample, "MOST_ROWS", 100)
