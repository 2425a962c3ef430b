"""Models with awkward levels, types, names and dates, each compared with its query.

SHRINKAGE_TEST_SEEDS=500 tries more of them.
"""

import os
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from databases import assert_same, each_dialect, predicted, scored

import shrinkage as sh
from shrinkage.files.cells import PADDING
from shrinkage.terms.syntax import quoted

pytestmark = pytest.mark.filterwarnings("ignore::shrinkage.errors.ShrinkageWarning")

SEEDS = range(int(os.environ.get("SHRINKAGE_TEST_SEEDS", "24")))
OLD_ROWS, NEW_ROWS = 120, 40
LONG = "é" * 32
NAMES = [
    *("prediction", "linear_predictor", "probability_a", "linear_predictor_a", "t", "s", "value"),
    *("v0", "v1", "v7", "step0", "key", "true", "T", "V0", 'the "area"; -- {0} %s', "a\\b", LONG),
]
LABELS = [["a", "b", "c"], ["a", "A", "a_1"], [LONG + x for x in "123"], [1, 10**17 + 1, -3]]


def decimals(*texts):
    return pa.array(map(Decimal, texts), pa.decimal128(30, 2))


# In each family the model learns one array's levels, and then meets another array's values.
FAMILIES = [
    [
        pa.array([0.1, 2.0, 3.5, 1 / 3, 0.1 + 0.2, 0.3, -0.0, 1e-7, 1e22, 2.9999999999999996]),
        pa.array([0.1, 2.0, 3.5, 1 / 3, 123456789.0, float("nan")], pa.float32()),
        pa.array([0, 1, 2, 3, 20, 123456792]),
        decimals("0.10", "2.00", "3.50", "20", "0"),
        pa.array(["01", "1", "2.0", "+3.5", "020", "1e-7", "2E1", ".1", "12e456", "2a", "1.0"]),
        pa.array(["0.10", "0.1", "0.333333333333333", "3", "-0", "2.", "TRUE", "false"]),
        pa.array([True, False]),
    ],
    [
        pa.array([10**17, 10**17 + 1, 10**17 + 16, -(10**17) - 1, 7]),
        pa.array([1e17, 1e17 + 16, 7]),
        decimals("100000000000000001", "100000000000000002", "1e17"),
        pa.array(["0100000000000000001", "1e17", "1.00000000000000016e+17", "1e18", "07"]),
    ],
    [
        pa.array(["it's", "a\\b", "x'; SELECT 1; --", "Việt", "two\nlines", "한국", "(missing)"]),
        pa.array(["Vie\u0323\u0302t", "two\r\nlines", "\u1112\u1161\u11ab국", "NA", "", "IT'S"]),
        pa.array(["Vi\u00ea\u0323t", "Vie\u0302\u0323t", "two\rlines", "None", "'(missing)'"]),
        pa.array([f"{each}it's{each}" for each in PADDING.replace("\0", "")] + ["Viet", " "]),
    ],
    [
        pa.array([date(2024, 1, 31), date(2024, 2, 29), date(1957, 1, 15)]),
        pa.array([datetime(2024, 1, 31), datetime(2024, 2, 29, 10), datetime(1957, 1, 15)]),
        pa.array(["2024-01-31", "2024-02-29 00:00:00", "2024-02-29 10:00:00", "soon"]),
    ],
]
SPELLINGS = [
    *("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f+09:00", "%Y/%m/%d %H:%MZ"),
    *("%Y%m%dT%H%M%S", " %Y-%m-%d %H:%M -0330"),
]
ORDERED = ["%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%m-%d-%y"]
TYPES = [pa.date32(), pa.timestamp("us"), pa.timestamp("ms"), "Europe/Berlin", "-03:30", "UTC"]
TERMS = [
    *("{x}", "log({x})", "log1p({z})", "sqrt({z})", "I({x} / {z})", "I({x}^{z})", "poly({z}, 4)"),
    *("spline({x}, 3)", "{x}:{z}", "poly({x}, 2):spline({z}, 2):{g}", "{g}:{h}", "{z}:{h}"),
    *("{z} + missing({z})", "missing({g})", "month({d})", "weekday({d}):{x}", "hour({d})"),
    *("year({d})", "days({d})", "season({d}, 2)", "missing({d}) + days({d})"),
]


def one_of(rng, choices):
    return choices[rng.integers(len(choices))]


def drawn(rng, values, rows, gaps):
    return values.take(pa.array(rng.integers(len(values), size=rows), mask=rng.random(rows) < gaps))


def dates(rng, how, rows):
    minutes = rng.integers(25 * 365 * 1440, size=rows).tolist()
    times = [datetime(1996, 1, 1) + timedelta(minutes=each) for each in minutes]
    if isinstance(how, str) and "%" in how:
        return pa.array([each.strftime(how) for each in times])
    return pa.array(times).cast(pa.timestamp("us", how) if isinstance(how, str) else how)


def amounts(rng, rows, least):
    values = pa.array(rng.uniform(least, 3, rows).round(2))
    kind = one_of(rng, [pa.float64(), pa.float32(), pa.decimal128(9, 2), pa.int64()])
    return pa.compute.ceil(values).cast(kind) if kind == pa.int64() else values.cast(kind)


@cache
def case(seed):
    """A fitted model, new rows, and what it predicts for them."""
    rng = np.random.default_rng(seed)
    names = dict(zip("xzghd", rng.permutation(NAMES).tolist(), strict=False))
    missing, old, new = one_of(rng, ["mean", "indicate", "error"]), {}, {}
    gaps = 0.05 * (missing != "error")
    for role in "xz":
        old[role] = drawn(rng, amounts(rng, OLD_ROWS, 0.1), OLD_ROWS, gaps)
        new[role] = drawn(rng, amounts(rng, NEW_ROWS, -1.2 * (role == "z")), NEW_ROWS, 0.05)
    for role in "gh":
        family = one_of(rng, FAMILIES)
        old[role] = drawn(rng, one_of(rng, family), OLD_ROWS, one_of(rng, [0, 0.1]))
        old[role] = old[role].dictionary_encode()
        new[role] = drawn(rng, one_of(rng, family), NEW_ROWS, 0.1)
    learnt = one_of(rng, [*SPELLINGS, *ORDERED, *TYPES])
    met = one_of(rng, [learnt, one_of(rng, [*SPELLINGS, *TYPES[:3]])])
    old["d"] = drawn(rng, dates(rng, learnt, OLD_ROWS), OLD_ROWS, gaps)
    new["d"] = drawn(rng, dates(rng, met, NEW_ROWS), NEW_ROWS, 0.05)

    family = one_of(rng, ["gaussian", "gaussian", "poisson", "binomial", "multinomial"])
    y = rng.poisson(5, OLD_ROWS) + 1.0
    if family in ("binomial", "multinomial"):
        y = np.array(one_of(rng, LABELS))[rng.integers(2 + (family != "binomial"), size=OLD_ROWS)]
    old, new = (pa.table(list(x.values()), [names[role] for role in x]) for x in (old, new))
    old = old.append_column("y", pa.array(y))
    if rng.random() < 0.25:
        model = sh.Ridge(5, family=family, missing=missing).fit(old.drop(names["d"]), "y")
    else:
        terms = " + ".join(["{g} + {h}", *rng.choice(TERMS, 4, replace=False)])
        target = one_of(rng, ["y", "log(y)", "log1p(y)"]) if family == "gaussian" else "y"
        formula = f"{target} ~ {terms}".format(**{k: quoted(name) for k, name in names.items()})
        model = sh.Ridge(5, family=family, missing=missing, formula=formula).fit(old)
    predict = model.predict_proba if family in ("binomial", "multinomial") else model.predict
    wanted = np.array(np.broadcast_arrays(*predicted(predict, new))).reshape(NEW_ROWS, -1)
    return model, new, wanted[:, 1:] if family == "binomial" else wanted


@each_dialect
@pytest.mark.timeout(10 * len(SEEDS))
def test_the_query_predicts_alike_or_the_export_is_refused(dialect):
    compared = 0
    for seed in SEEDS:
        print("seed", seed)
        model, new, wanted = case(seed)
        new = new.select(model.feature_names_in_)
        if dialect == "sqlite":  # it would store True as 1, which may be a level of its own
            fields = (x.with_type(pa.string()) if x.type == pa.bool_() else x for x in new.schema)
            new = new.cast(pa.schema(fields))
        try:
            found = list(scored(dialect, model, new).values())
        except sh.SettingError:
            continue
        outputs = wanted.shape[1]
        assert_same(np.transpose(found[-outputs:]), wanted)
        known = ~np.isnan(wanted[:, 0])
        if outputs > 1:
            labels = [str(each) if each else None for each in found[-outputs - 1]]
            likeliest = model.classes_[wanted.argmax(axis=1)].astype(str)
            assert labels == np.where(known, likeliest, None).tolist()
        compared += known.sum()
    assert compared > 0.7 * len(SEEDS) * NEW_ROWS
