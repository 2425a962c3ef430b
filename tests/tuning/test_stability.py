"""Selection on half-samples."""

import json

import numpy as np
import pytest
import routes
from matplotlib.figure import Figure

import shrinkage as sh
from shrinkage.cli import main

_rng = np.random.default_rng(0)
X, NOISE = _rng.normal(size=(200, 30)), _rng.normal(size=200)
y = X[:, [2, 11, 17]].sum(axis=1) + NOISE


@pytest.mark.parametrize(
    "estimator",
    [
        sh.Lasso(),
        sh.ElasticNet(),
        sh.Stepwise(),
        sh.Lasso(150),
        sh.Lasso(family="huber"),
        sh.Lasso(family="binomial"),
    ],
    ids=str,
)
def test_it_finds_the_effects_and_nothing_in_noise(estimator):
    def target(values):
        return values > 0 if estimator.family == "binomial" else values

    assert sorted(sh.stability(estimator, X, target(y), resamples=40).selected) == [2, 11, 17]
    assert len(sh.stability(estimator, X, target(NOISE), resamples=40).selected) <= 1


def test_the_halves_are_complementary_and_keep_groups_whole():
    groups = np.arange(200) % 8
    marked = np.column_stack([X[:, :5], (groups == 0) * y])  # of use only beside group 0's rows
    found = sh.stability(sh.Lasso(1e-6), marked, y, groups=groups)
    assert found.frequency[5] == 0.5
    assert found.selected == []
    assert "No column can be called stable" in found.summary()


def test_a_stream_a_frame_and_the_command_agree(tmp_path, capsys):
    table, file = routes.frame(X).assign(y=y), tmp_path / "table.csv"
    table.to_csv(file, index=False)
    want = sh.stability(sh.Lasso(keep="x0"), table, "y")
    assert (sorted(want.selected), want.selected[-1]) == (["x0", "x11", "x17", "x2"], "x0")
    streamed = sh.stability(sh.Lasso(keep="x0"), sh.scan(file, batch_rows=70), "y")
    assert streamed.frequency == want.frequency
    flags = [str(file), "--target", "y", "--keep", "x0"]
    assert not main(["stability", *flags, "--json", "--report", str(tmp_path / "page.html")])
    assert json.loads(capsys.readouterr().out)["frequency"] == want.frequency
    assert not main(["stability", "forward", *flags])
    assert "3 columns are stable" in capsys.readouterr().out
    assert want.plot(Figure().add_subplot()).lines[0].get_xdata().tolist() == [1, 1, 1]


@pytest.mark.parametrize("estimator", [sh.Lasso(), sh.GroupLasso(), sh.Stepwise()], ids=str)
@pytest.mark.parametrize("noise", ["normal", "lognormal"])
def test_noise_of_every_kind_is_chosen_about_as_often(estimator, noise):
    rng, shares = np.random.default_rng(0), []
    for _ in range(8):
        table = routes.frame(np.c_[rng.normal(size=(200, 12)), rng.random((200, 6)) < 0.2])
        for place in range(6):
            table[f"text{place}"] = [f"L{code}" for code in rng.integers(30, size=200)]
        found = sh.stability(estimator, table, getattr(rng, noise)(size=200), resamples=10)
        shares.append(list(map(np.mean, np.split(list(found.frequency.values()), [12, 18]))))
    numbers, flags, text = np.mean(shares, axis=0)
    assert [flags, text] == pytest.approx([numbers] * 2, rel=0.5)


def test_the_coding_of_an_indicator_does_not_matter():
    flag = X[:, 0] > 0
    shares = [
        sh.stability(sh.Lasso(), np.c_[flag + first, X[:, 1:]], y + 0.6 * flag).frequency[0]
        for first in (0, 1)
    ]
    assert shares[0] == pytest.approx(shares[1], abs=0.02)
    assert shares[0] > 0.6


@pytest.mark.parametrize("estimator", [sh.Lasso(), sh.BestSubset(), sh.Stepwise(4)], ids=str)
def test_a_text_column_with_an_effect_is_still_found(estimator):
    codes = np.arange(200) % 10
    table = routes.frame(X).assign(text=[f"L{code}" for code in codes])
    found = sh.stability(estimator, table, y + 3 * (codes < 2), resamples=20)
    assert sorted(found.selected) == ["text", "x11", "x17", "x2"]


def test_a_method_that_keeps_every_column_is_refused():
    with pytest.raises(sh.SettingError, match="Ridge keeps every column"):
        sh.stability(sh.Ridge(), X, y)
