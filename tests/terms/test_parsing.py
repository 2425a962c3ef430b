"""From a formula's text to its terms."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shrinkage as sh
from shrinkage.terms.coding import term_name
from shrinkage.terms.formula import parse
from shrinkage.terms.syntax import quoted
from shrinkage.terms.vocabulary import FUNCTIONS

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "a": _rng.uniform(1, 2, 40),
        "b": _rng.normal(size=40),
        "c": _rng.integers(3, size=40),
        "z": _rng.choice(["p", "q", "r"], 40),
        "d": pd.date_range("2024-01-01", periods=40, freq="211h"),
        "y": _rng.uniform(1, 2, 40),
    }
)


def terms(text):
    return [term_name(each) for each in parse(text).products(["a", "b", "c"])]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("y ~ . - b", "a c"),
        ("y ~ a*b + c", "a b c a:b"),
        ("y ~ a*b*c - a:b:c", "a b c a:b a:c b:c"),
        ("y ~ (a + b + c)^2", "a b c a:b a:c b:c"),
        ("y ~ .^2 - c:a", "a b c a:b b:c"),
        ("y ~ a:(b + c) + b:a + a:a", "a a:b a:c"),
        ("y ~ . + C(c)", "a b C(c)"),
        ("~ log(a) + log( a ) + I(log(a))", "log(a)"),
    ],
)
def test_the_signs_mean_what_they_do_in_r(text, want):
    assert terms(text) == want.split()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("y ~ a + splin(b)", r"position 9 .*no function 'splin'.*'spline'"),
        ("y ~ a + aa", r"position 9 .*'aa'.*'a'"),
        ("y ~ (a + b", r"position 5 .*never closed"),
        ("y ~ a^2", r"I\(a\^2\)"),
        ("y ~ a b", "backticks"),
        ("y ~ a + y", "is the target"),
        ("sqrt(y) ~ a", "left side"),
        ("y ~ log(z)", "holds text"),
        ("y ~ d", r"days\(d\)"),
        ("y ~ month(a)", "needs dates"),
        ("y ~ C(z, reference='pp')", "no level 'pp'"),
        ("y ~ log(c)", r"log\(c\) has no value in row \d+.*log1p"),
        ("log(c) ~ a", r"target is 0 in row \d+"),
        ("y ~ I(a / c)", "divisor"),
        ("y ~ print('a')", "no function"),
        ("y ~ a.sum()", "no function"),
        ("y ~ " + "(" * 5000 + "a" + ")" * 5000, "too deeply"),
        ("y ~ " + ":".join("a" * 5000), "too deeply"),
        ("y ~ (" + " + ".join(f"x{n}" for n in range(200)) + ")^9", "too many terms"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_refused_with_its_place(text, said):
    with pytest.raises(sh.ShrinkageError, match=said):
        sh.LeastSquares(formula=text).fit(TABLE)


def test_a_crossing_that_would_not_fit_in_memory_is_refused_before_it_is_made():
    text = "y ~ " + ":".join(f"spline(I(a + {n}), 30)" for n in range(8))
    with pytest.raises(sh.TooLargeError, match="Cross fewer columns"):
        sh.Ridge(formula=text).fit(TABLE)


WORDS = [*FUNCTIONS, *"abczdy.+-*/:^~(),=`'\"\\0 ", "2", "1e999", "df=", "reference=", "é", "\n"]


@settings(max_examples=300)
@given(st.text(max_size=30) | st.lists(st.sampled_from(WORDS), max_size=14).map("".join))
def test_any_text_gives_terms_or_a_refusal(text):
    with suppress(sh.ShrinkageError):
        formula = parse(text)
        assert terms(str(formula.right)) == terms(text)


_CALLS = ["{}({})", "{}({}, 2)"]
SOUND = st.recursive(
    st.sampled_from([*"aabbczd.", "2"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+++-**::/^"), inner)
        | st.builds(str.format, st.sampled_from(_CALLS), st.sampled_from(FUNCTIONS), inner)
    ),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore::shrinkage.errors.ShrinkageWarning")
@settings(max_examples=200)
@given(SOUND)
def test_any_sentence_is_fitted_or_refused(right):
    try:
        model = sh.Ridge(lam=1, formula=f"y ~ {right}").fit(TABLE)
    except sh.ShrinkageError:
        return
    assert np.sum((TABLE.y - model.predict(TABLE)) ** 2) == pytest.approx(model.rss_)


@given(st.text(min_size=1, max_size=12))
def test_any_name_can_be_written(name):
    assert parse(f"y ~ {quoted(name)}").columns(()) == {name}
