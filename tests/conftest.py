import os

import matplotlib
from hypothesis import HealthCheck, settings

# Small tables would otherwise test only the kernels' Python bodies.
os.environ.setdefault("SHRINKAGE_COMPILE", "1")
matplotlib.use("Agg")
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
