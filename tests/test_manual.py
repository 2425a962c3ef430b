"""The manual's examples run, each page from the top in a folder of its own."""

import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.datasets import load_diabetes

ROOT = Path(__file__).parents[1]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if examples(page, "python")]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_the_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        exec(
            compile("\n".join(examples(page, "python")), page.name, "exec"),
            {"__name__": "__main__"},
        )
    plt.close("all")


def test_the_command_line_examples(tmp_path):
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X.assign(y=y).to_csv(tmp_path / "diabetes.csv", index=False)
    script = "\n".join(examples(ROOT / "docs/command-line.md", "bash"))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )
    assert (tmp_path / "predictions.csv").read_text().count("\n") == len(y) + 1
