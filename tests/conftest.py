import gc
import os

from hypothesis import HealthCheck, settings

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


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every test and library again
