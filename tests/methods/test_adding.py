"""The manual's example method works everywhere, from one file and one registration."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from routes import ROUTES, fit, frame, predict
from tables import assert_close, correlated

import shrinkage as sh
from shrinkage import catalogue
from shrinkage.cli import main
from shrinkage.estimators import base
from shrinkage.methods import axis
from shrinkage.methods.base import Fits, Method
from shrinkage.model.parts.coefficients import Listed

X, y = correlated()


@pytest.fixture
def example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    for module, name in ((catalogue.METHODS, "landweber"), (base.ESTIMATORS, "EarlyStopping")):
        monkeypatch.setitem(module, name, None)  # so that it is gone afterwards
    names = {"__name__": "__main__"}
    exec(re.search(r"^```python\n(.*?)^```", page, re.M | re.S)[1], names)
    frame(X).assign(y=y).to_csv("table.csv", index=False)
    return names["EarlyStopping"]


def test_it_gives_one_answer_on_every_route(example):
    want = example().fit(X, y).predict(X)
    for route in ROUTES:
        assert_close(predict(route, fit(route, example(), X, y), X), want)


def test_it_joins_a_comparison_and_is_saved_loaded_and_reported(example):
    found = sh.compare(X, y, methods=["ridge", "landweber", example([2, 4])])
    assert list(found) == ["ridge", "landweber", "landweber-2"]
    found.report("all.html")
    found["landweber-2"].save("model.json")
    loaded = sh.load("model.json")
    assert (type(loaded), loaded.steps, loaded.steps_) == (example, [2, 4], 4)
    assert np.array_equal(loaded.predict(X), found["landweber-2"].predict(X))
    loaded.report("one.html")
    assert "Early stopping for y" in Path("one.html").read_text("utf-8")
    assert "EarlyStopping(steps=[2, 4])" in re.sub("<.*?>", "", Path("all.html").read_text("utf-8"))


def test_it_has_its_flag_and_its_model_predicts_where_it_is_unknown(example, capsys):
    command = "fit landweber table.csv --target y --steps 8 --json --save m.json"
    assert main(command.split()) == 0
    coef = json.loads(capsys.readouterr().out)["coef"]
    assert_close(list(coef.values()), example(8).fit(X, y).coef_)
    script = (
        "import shrinkage as sh; m = sh.load('m.json'); print(m.predict(sh.scan('table.csv'))[0])"
    )
    said = subprocess.check_output([sys.executable, "-c", script])
    assert float(said) == pytest.approx(example(8).fit(X, y).predict(X)[0])


def test_a_method_that_is_not_registered_still_has_a_model_file(tmp_path):
    @dataclass(frozen=True, eq=False)
    class Univariate(Method):
        share: object = None
        name = "univariate"

        def axes(self):
            return (axis.allowance("share", self.share),)

        def path(self, problem, grid):
            theta = problem.cross / problem.diagonal[:, None] * grid
            return Fits(Listed((problem.live,), (theta,)), df=lambda: grid[:, None])

    @dataclass(eq=False, repr=False)
    class OneAtATime(base.Regressor):
        share: object = None
        _method = Univariate

    model = OneAtATime([0.2, 0.5]).fit(X, y)
    model.save(tmp_path / "model.json")
    assert sh.load(tmp_path / "model.json").summary() == model.summary()
