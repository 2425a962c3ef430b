import gc
import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings
from switches import forced

# Small tables would otherwise test only the kernels' Python bodies.
os.environ.setdefault("SHRINKAGE_COMPILE", "1")
os.environ["MPLBACKEND"] = "Agg"
# Idle BLAS threads would spin on the core that another worker needs. It is read as NumPy loads.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=600
)
settings.load_profile("seeded")


@pytest.fixture
def force():
    """Sets some of `switches.SWITCHES` for the rest of the test."""
    with ExitStack() as stack:
        yield lambda *switches: stack.enter_context(forced(*switches))


@pytest.fixture
def as_if_large(force):
    force("shared Hessians and working sets")


@pytest.fixture
def as_if_wide(force):
    force("descent by rows")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every test and library again
