"""The one way in which a job is timed. The peers' environments import it too."""

import os
import platform
import time

# Compiled from the first call, as after long use, so that no time depends on what ran before.
COMPILED = {"SHRINKAGE_COMPILE": "1"}


def best(job, budget=8.0, least=1, most=5):
    """The least time of as many runs as fit in the budget, and what the last one returned."""
    times = []
    while len(times) < least or (len(times) < most and sum(times) < budget):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def machine():
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
