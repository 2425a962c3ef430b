import pytest

from shrinkage.design import sample
from shrinkage.design.routes import swept
from shrinkage.solvers.paths.oracles import choose, summaries, sweeps


@pytest.fixture
def as_if_large(monkeypatch):
    """A small table takes the ways of a large one: shared Hessians, passes, and working sets."""
    monkeypatch.setattr(sweeps, "CHEAP_HESSIAN", 0)
    for module in choose, summaries:
        monkeypatch.setattr(module, "LEAST_SCREENED", 0)
    monkeypatch.setattr(swept, "MOST_COPIED", 0)
    monkeypatch.setattr(sample, "MOST_ROWS", 100)
