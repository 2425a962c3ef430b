import html
import re
import shutil
import warnings

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import shrinkage
from shrinkage.report.page import write_model_report
from shrinkage.report.repeating import compare_call

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def repeated(path):
    shown = re.search("<pre>(.*)</pre>", path.read_text("utf-8"), re.DOTALL)[1]
    return html.unescape(re.sub("</?span>", "", shown))


def test_the_python_on_the_page_repeats_the_fit(table, tmp_path):
    X, y = table
    fit = shrinkage.Ridge([0, 1, np.inf], penalty_factor={"a": 2}, cv=4, rule="1se").fit(X, y)
    fit.report(tmp_path / "fit.html")
    exec(repeated(tmp_path / "fit.html"), names := {"X": X, "y": y})
    assert names["model"].tuning_.risk == pytest.approx(fit.tuning_.risk)


def test_the_python_repeats_a_comparison(table):
    X, y = table
    methods = ["backward", shrinkage.Ridge(3), shrinkage.Stepwise(2, direction="backward")]
    comparison = shrinkage.compare(X, y, methods=methods, cv=3, random_state=5)
    exec(compare_call(comparison._models), names := {"X": X, "y": y})
    assert names["comparison"].table == comparison.table


def test_a_shell_command_is_shown_as_given(table, tmp_path):
    command = "shrinkage fit kernel 'a<b>.csv' --target price"
    model = shrinkage.KernelRidge(1, 0.1).fit(*table)._fitted()
    write_model_report(model, tmp_path / "fit.html", command)
    assert repeated(tmp_path / "fit.html").strip() == command


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")
def test_the_page_fits_its_screen_asks_for_nothing_and_keeps_names_as_text(awkward, tmp_path):
    awkward.report(path := tmp_path / "report.html")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        # Without the page's own policy, which would hide a failure to escape.
        page = browser.new_page(viewport={"width": 360, "height": 740}, bypass_csp=True)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.title() == "Predicting </title><b>$y_$"
        assert page.locator("script, b, [onerror]").count() == 0
        assert "<script>document.title='ran'</script>" in page.locator("th").all_inner_texts()
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) >= 4
        assert all(widths)
        page.set_viewport_size({"width": 1280, "height": 800})
        assert (
            page.locator(".scroll").first.evaluate("box => box.scrollWidth - box.clientWidth") == 0
        )


@pytest.mark.parametrize("formula", [None, "log(price) ~ spline(wide) + strong*zone + I(a / 2)"])
def test_a_report_takes_the_reader_s_own_words(formula, table, tmp_path):
    X, path = table[0].assign(price=table[1] + 50, copy=table[0].a), tmp_path / "page.html"
    with warnings.catch_warnings(action="ignore"):
        found = shrinkage.compare(X, "price", formula=formula, methods=["ols", "lasso"], cv=3)
    labels = {"wide": "Width <m>", "zone": "District", "price": "Rent"}
    found.report(path, title="Rents & flats", labels=labels, units="€")
    page = path.read_text("utf-8")
    answer = page.split('class="answer"')[1].split("</section>")[0]
    assert "<h1>Rents &amp; flats</h1>" in page
    assert all(words in answer for words in ("typically off by €", "Width &lt;m&gt;"))
    assert "District<wbr>[west]" in page
    assert not re.search(r"\bMSE", re.sub(r"base64,[^\"]*", "", page))
    if formula is None:
        assert (
            "linearly dependent" in page.split('<details class="asides">')[1].split("</details>")[0]
        )
    with pytest.raises(shrinkage.ColumnError, match="Did you mean 'wide'"):
        found["lasso"].report(path, labels={"wider": "Width"})
