"""A result as one page, and the pictures on it."""

import base64
import gzip
import pickle
import sys
import warnings
from dataclasses import dataclass
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from test_pickles import FOLDER, Unpickler

import sklearn_kscore as ks
from sklearn_kscore._report.base import Report
from sklearn_kscore._report.drawing.findings import draw_finding
from sklearn_kscore._report.drawing.overviews import draw_ranks
from sklearn_kscore._report.sections import Section, headline, picture
from sklearn_kscore._report.table.html import TableView

matplotlib.use("agg")
pytestmark = pytest.mark.usefixtures("few_trees")
AWKWARD = '<i src="x">$\\nope{$ & 東京'
NAMES = "<u>old</u>", "new $"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data + " "


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def no_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)


@pytest.fixture(scope="module")
def result():
    x = np.random.default_rng(0).normal(size=(2, 150, 2))
    x[1, :, 0] += 1
    x[1, :30, 1] = -999
    a, b = (pd.DataFrame(own, columns=[AWKWARD, "bell\a"]) for own in x)
    return ks.two_sample_test(a, b, names=NAMES, n_resamples=99, random_state=7)


@pytest.mark.filterwarnings("error")
def test_page_is_whole_and_keeps_text_as_text(result, tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        before = dict.copy(matplotlib.rcParams), plt.get_fignums()
        html = result.to_html(tmp_path / "page.html")
        assert (dict.copy(matplotlib.rcParams), plt.get_fignums()) == before
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == html
    page = Page(html)
    assert not page.tags & {"i", "u", "script", "link"} and "url(" not in html
    for finding, link in zip(result.findings, page.links, strict=True):
        assert finding.description.replace("\a", "\\x07") in page.text
        svg = base64.b64decode(link.removeprefix("data:image/svg+xml;base64,"))
        assert set(NAMES) <= set(ElementTree.fromstring(svg).itertext())
    assert "The samples differ" in page.text and "random_state=7" in page.text


@pytest.mark.usefixtures("no_matplotlib")
def test_page_without_matplotlib_says_so(result):
    page = Page(result.to_html())
    assert not page.links and "matplotlib is not installed" in page.text
    assert pickle.loads(pickle.dumps(result)).to_html() == result.to_html()
    with pytest.raises(TypeError, match="path must be a file's name"):
        result.to_html(3)


@pytest.mark.usefixtures("no_matplotlib")
def test_settings_repeat_the_result_and_quote_no_row(rng):
    a, b = rng.normal(size=(2, 20))
    seeded = ks.two_sample_test(a, b, n_resamples=39, alpha=0.2, random_state=3)
    text = Page(seeded.to_html()).text
    call = text[text.index("two_sample_test(") : text.index("\n)") + 2]
    assert eval(call, vars(ks) | {"a": a, "b": b}).to_dict() == seeded.to_dict()
    groups = [f"patient {i}" for i in range(40)]
    text = ks.two_sample_test(a, b, groups=groups, n_resamples=39).to_html()
    assert "was not seeded" in text and "patient" not in text


@pytest.mark.usefixtures("no_matplotlib")
def test_released_results_give_what_they_hold():
    for path in FOLDER.glob("0.[12].0.pickle.gz"):
        with gzip.open(path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            things = [thing for thing, _, _ in Unpickler(file).load()]
        for thing in filter(lambda thing: hasattr(thing, "to_html"), things):
            assert str(thing).split(":")[0] in thing.to_html()
            assert set(thing.feature_table) <= {"column", "score", "pvalue"}
        old = next(t for t in things if isinstance(t, ks.TwoSampleResult))
        assert_allclose(pd.DataFrame(old.feature_table).pvalue, old.feature_pvalues)


def test_table_speaks_in_the_units_of_each_column():
    day = 86400
    rows = [
        ("when", "date", "mean, in seconds since 1970", 9 * day, 40 * day, 3 * day),
        ("tier", "category", "share of gold", 0.1, 0.25, 0.02),
        ("pay", "number", "mean", 12345.678, 12000, 30),
    ]
    t = pd.DataFrame(rows, columns="column type summary value_a value_b half".split())
    t["difference"] = t.value_b - t.value_a
    t = t.assign(low=t.difference - t.half, high=t.difference + t.half)
    text = Page(TableView({key: t[key].to_numpy() for key in t}, 0.05).to_html()).text
    assert "mean 1970-01-10 1970-02-10 +31.0 days +28.0 to +34.0" in text
    assert "share of gold 10.0% 25.0% +15.0 points +13.0 to +17.0" in text
    assert "mean 12,346 12,000 -346 -376 to -316" in text


def test_each_sample_has_one_colour_and_no_share_passes_one(result):
    axes = [ax for ax in result.plot().axes if ax.get_legend()]
    colours = set()
    for ax in axes:
        assert [text.get_text() for text in ax.get_legend().get_texts()] == [*NAMES]
        assert ax.get_ylim()[1] <= 1
        for i, bars in enumerate(ax.containers):
            colours |= {(i % 2, to_hex(bar.get_facecolor())) for bar in bars}
    assert len(axes) > 2 and len(colours) == 2


def test_scores_are_drawn_by_their_order():
    heights = []
    for scores in ([0] * 40, [0] * 80), (np.arange(40), 1e9 + np.arange(80)):
        ax = plt.subplots()[1]
        draw_ranks(ax, dict(zip("ab", map(np.array, scores), strict=True)))
        heights.append([bars.datavalues for bars in ax.containers])
    assert_allclose(heights[0], 0.25)
    assert_allclose(heights[1], [[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]], atol=1e-12)


def test_segment_is_drawn_among_the_rows_of_its_category(rng):
    ticks = list(enumerate(["u", "v", "other", "empty"]))
    axes = [{"name": n, "size": 4, "ticks": ticks, "values": ["u", "v"]} for n in "xy"]
    shares = np.zeros((2, 2, 4, 4))
    shares[:, 0, :2, :2] = 0.2
    shares[:, 1, 1, 0] = 0.05, 0.15
    ax = plt.subplots()[1]
    draw_finding(ax, "ab", axes, shares)
    assert ax.get_xlabel() == "y, where x is v"
    assert_allclose([sum(c.datavalues) for c in ax.containers], [0.4, 0.4, 0.05, 0.15])


def test_new_kind_of_result_needs_only_its_sections():
    @dataclass(frozen=True, kw_only=True)
    class Rows(Report):
        n_rows: int

        def _sections(self):
            curve = picture("The power", lambda ax: ax.plot([0, self.n_rows], [0, 0.8]))
            return [headline("Rows", f"{self.n_rows} <b>."), Section(items=[curve])]

    result = Rows(n_rows=40, alpha=0.05, notes=("Rough.",))
    assert str(result) == "Rows: 40 <b>.\nNote: Rough."
    page = Page(result.to_html())
    assert "40 <b>." in page.text and "Rough." in page.text and len(page.links) == 1
    (ax,) = result.plot().axes
    assert ax.get_title() == "The power" and ax.lines[0].get_xdata()[1] == 40
    assert result.to_dict()["n_rows"] == 40


def test_warnings_follow_the_verdict_and_limits_stay_in_the_notes(rng, monkeypatch):
    monkeypatch.setattr("sklearn_kscore._limits.SEGMENTS", 3)
    a = pd.DataFrame(
        rng.normal(size=(200, 3)), columns=pd.Index(["x", "y  z", "\ud800"], object)
    )
    with pytest.warns(UserWarning, match="same rows"):
        result = ks.two_sample_test(a, a.copy(), random_state=0)
    for stored in result, pickle.loads(pickle.dumps(result)):
        assert "same rows" in str(stored).splitlines()[1]
        assert "met its limits" not in str(stored)
        assert any("met its limits" in note for note in stored.notes)
    page = result.to_html()
    assert (
        page.index("same rows") < page.index("Effect size") < page.index("its limits")
    )
    moved = ks.two_sample_test(a, a + 2, random_state=0)
    assert "(p =" not in str(moved)
    assert b"\\ud800 is higher" in moved._repr_html_().encode()
    assert b"y  z is higher" in str(moved).encode()
