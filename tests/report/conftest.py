import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import shrinkage


@pytest.fixture(scope="session")
def table():
    """y is 3·strong − 0.01·wide + a step for one zone. `wide` has the larger effect."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(80, 5)), columns=["strong", "wide", "a", "b", "c"])
    X["wide"] *= 1000
    X["zone"] = random.choice(["east", "north", "west"], 80)
    y = 3 * X["strong"] - 0.01 * X["wide"] + 2 * (X["zone"] == "west") + random.normal(size=80)
    return X, y.rename("price")


@pytest.fixture(scope="session")
def comparison(table):
    return shrinkage.compare(*table, cv=5)


@pytest.fixture(scope="session")
def wide():
    X = np.random.default_rng(1).normal(size=(30, 4000))
    return X, 5 * X[:, 1234] + X[:, 7]


@pytest.fixture(scope="session")
def awkward():
    """A comparison in which every name is markup, mathematics, an escape code or very long."""
    names = [
        "<script>document.title='ran'</script>",
        '"><img src=x onerror="document.title=1">',
        r"cost $\frac{ in $",
        "_private",
        "面积" * 30,
        "\x1b[31mred\nline\u202e",
        "long" * 60,
    ]
    random = np.random.default_rng(2)
    X = pd.DataFrame(random.normal(size=(50, len(names))), columns=names)
    y = X @ np.arange(len(names), 0, -1.0) + random.normal(size=50)
    return shrinkage.compare(X, y.rename("</title><b>$y_$"), cv=3)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()
