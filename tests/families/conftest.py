import pytest

from shrinkage.design import sample
from shrinkage.design.sweeps import entrants
from shrinkage.solvers.newton import settling


@pytest.fixture
def as_if_large(monkeypatch):
    """A small table takes the ways of a large one: formed Hessians, passes, and working sets."""
    monkeypatch.setattr(settling, "SMALL", 0)
    monkeypatch.setattr(settling, "LARGE", 0)
    monkeypatch.setattr(sample, "MOST_ROWS", 100)
    monkeypatch.setattr(entrants, "LEAST_TERMS", 0)
    monkeypatch.setattr(entrants, "WORTH_SCREENING", 0)
