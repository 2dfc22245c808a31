import dataclasses
import re

import numpy as np
import pandas as pd

from epijax.data.panel import Panel
from epijax.data.series import Series
from epijax.report import gallery
from epijax.report.page import render


def page(results):
    return render(results, gallery.draw(results))


def test_the_page_stands_alone(made_up):
    counts = np.full(28, 100.0)
    counts[3] = np.nan
    html = page(made_up({"A": "ok"}, counts=counts, source="/home/someone/secret/cases.csv"))
    for part in ("A rise is very likely", "Infection lasts 5 days.", "passed its checks", "1 day missing"):
        assert part in html
    assert html.count("<img ") == 3
    assert all(target.startswith(("data:", "#")) for target in re.findall(r'(?:src|href)="([^"]*)', html))
    assert not re.search(r"https?:|<script|url\(|@import", html)
    assert "cases.csv" in html
    assert "someone" not in html


def test_data_without_regions_get_a_plain_title(made_up):
    assert "<h1>Forecast</h1>" in render(made_up({"all": "ok"}), {})


def test_names_are_escaped_and_labels_shown(made_up):
    html = page(made_up({"01": "ok", "02": "ok"}, labels={"01": "<script>x</script>", "02": "Alaska"}))
    assert "<script>" not in html
    assert "<h2>&lt;script&gt;x&lt;/script&gt;</h2>" in html
    assert "<h2>Alaska</h2>" in html


def test_bad_fits_are_marked_in_the_overview_and_explained(made_up):
    html = page(made_up({"A": "ok", "B": "doubtful", "C": "failed"}))
    assert html.index("<table") < html.index("<img")
    assert '<tr class="doubtful">' in html
    assert '<tr class="failed">' in html
    assert html.count("R-hat is 1.4") == 2
    assert html.count("A rise is") == 1
    assert html.count("<img ") == 4
    assert not re.search(r"\b(nan|NaT)\b", re.sub(r"base64,[^\"]*", "", html))


def test_many_regions_are_all_listed_but_only_some_drawn(made_up, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_REGIONS", 2)
    html = page(made_up({f"Place {number}": "ok" for number in range(5)}))
    assert html.count('<tr class="ok">') == 5
    assert html.count("<img ") == 4
    assert "shown for the 2 regions" in html
    assert set(re.findall(r'href="#(.*?)"', html)) == set(re.findall(r'id="(.*?)"', html))


def test_a_fit_shows_its_parameters(made_up):
    values = {"q05": 0.251, "q50": 0.3, "q95": 0.362, "ess": 1234.0, "rhat": 1.001}
    parameters = pd.DataFrame([{"region": "A", "parameter": "beta", **values}])
    html = page(dataclasses.replace(made_up({"A": "ok"}), forecast=None, parameters=parameters))
    assert "Model fit for A" in html
    assert "0.251 to 0.362" in html
    assert html.count("<img ") == 2


def test_file_names_are_safe_and_distinct():
    regions = ("../up", "a/b", "A B", "a b", "a b_2", "???", "!!!", "東京", "x" * 300, "x" * 301)
    series = {"cases": Series(np.ones((len(regions), 1)))}
    names = list(gallery.file_names(Panel(regions, pd.date_range("2024-01-01", periods=1), series)).values())
    assert len({name.casefold() for name in names}) == len(names)
    assert all(re.fullmatch(r"\w[\w-]{,70}\.svg", name) for name in names)
