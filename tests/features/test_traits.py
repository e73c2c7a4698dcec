"""Slices that look inside text and dates."""

import pickle
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sklearn_kscore as ks
from sklearn_kscore._features.bank import Bank, choose_slices
from sklearn_kscore._features.cells import TEXT_CATEGORIES, trait_cells, words_of
from sklearn_kscore._features.slices.base import Units
from sklearn_kscore._features.slices.inside import Inside
from sklearn_kscore._features.tallies import Tallied
from sklearn_kscore._input.reading.tables import read_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
QUICK = {"n_resamples": 99, "random_state": 0}
LATIN, GREEK, DEVANAGARI = (
    "abcdefghilmnop",
    "βγδεζθλμξπφψ",
    ["कि", "ता", "बु", "ने", "मो"],
)


def texts(n, rng, letters=LATIN):
    words = ["".join(rng.choice(list(letters), rng.integers(3, 8))) for _ in range(200)]
    return pd.Series([" ".join(rng.choice(words, k)) for k in rng.integers(3, 14, n)])


def times(n, rng):
    """Working hours of working days."""
    days = pd.bdate_range("2023-01-02", periods=260)[rng.integers(260, size=n)]
    return pd.Series(days + pd.to_timedelta(rng.integers(8 * 3600, 17 * 3600, n), "s"))


def spoiled(column, change, share=0.1):
    a, b = column[::2].to_frame("c"), column[1::2].to_frame("c")
    rows = np.arange(len(b)) < share * len(b)
    b.loc[rows, "c"] = change(b.c[rows])
    return a, b, rows


@pytest.mark.parametrize(
    ("letters", "change", "words"),
    [
        (LATIN, str.upper, "c is in capitals"),
        (GREEK, str.upper, "c is in capitals"),
        (LATIN, lambda t: t + " ", "c ends with a space"),
        (LATIN, lambda t: t[:5] + "ã" + t[5:], 'c contains "ã"|an accented letter'),
        (DEVANAGARI, lambda t: "किता " + t.replace(" ", " बोर्ड ", 1), "c contains"),
        (
            "的一是不了人我在有",
            lambda t: t[:2] + "\ufffd" + t[2:],
            "\ufffd|outside ASCII",
        ),
    ],
)
def test_fault_in_any_script_is_named_and_its_rows_are_marked(
    letters, change, words, rng
):
    a, b, rows = spoiled(texts(600, rng, letters), lambda c: c.map(change))
    finding = ks.two_sample_test(a, b, **QUICK).findings[0]
    assert finding.kind == "text"
    assert any(option in finding.description for option in words.split("|"))
    restored = pickle.loads(pickle.dumps(finding))
    assert_array_equal(restored.mask(b), rows)


def test_cut_texts_are_named_by_their_length(rng):
    a, b, _ = spoiled(texts(600, rng), lambda c: c.str[:40], 0.6)
    finding = ks.two_sample_test(a, b, **QUICK).findings[0]
    assert finding.description.startswith("c has exactly 40 characters")
    assert_array_equal(finding.mask(b), b.c.str.len() == 40)


def test_rows_that_lack_what_nearly_all_have_are_the_ones_marked(rng):
    column = texts(600, rng).str.replace(" ", "@", n=1)
    a, b, rows = spoiled(column, lambda c: c.str.replace("@", " "))
    finding = ks.two_sample_test(a, b, **QUICK).findings[0]
    assert finding.description.startswith('c does not contain "@"')
    assert_array_equal(finding.mask(b), rows)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda c: c + pd.to_timedelta(5 - c.dt.day_of_week, "D"), "on a Saturday"),
        (lambda c: c + pd.to_timedelta(20 - c.dt.hour, "h"), "between 20:00 and 20:59"),
    ],
)
def test_dates_are_named_by_weekday_and_hour(change, words, rng):
    a, b, rows = spoiled(times(600, rng), change)
    finding = ks.two_sample_test(a, b, **QUICK).findings[0]
    assert finding.description.startswith(f"c falls {words}")
    assert_array_equal(finding.mask(b), rows)


def test_running_ids_neither_differ_nor_hide_a_warning(rng):
    table = pd.DataFrame(
        {"id": [f"A-{i:06}" for i in range(400)], "x": np.arange(400) % 9}
    )
    assert not ks.two_sample_test(table[:200], table[200:], design=None, **QUICK).reject
    # Without their zeros, the later IDs are longer.
    table["id"] = [f"A-{i}" for i in range(800, 1200)]
    notes = ks.two_sample_test(table[:200], table[200:], design=None, **QUICK).notes
    assert any("'id' looks like an ID" in note for note in notes)


def test_traits_of_dates_agree_with_pandas(rng):
    column = pd.Series(
        pd.to_datetime(rng.integers(-(9 * 10**9), 9 * 10**9, 500), unit="s")
    )
    column[0] = pd.NaT
    cells = Tallied.of(read_table(column)).cells
    expected = column.dt.day_of_week, column.dt.hour, column.dt.day
    for trait, values in zip(
        ("weekday", "hour", "day of the month"), expected, strict=True
    ):
        assert_array_equal(trait_cells(cells, 0, trait)[0], values)


def test_words_and_patterns_by_their_definitions():
    assert words_of("Don't BUY: stale, किताब!") == {"don't", "buy", "stale", "किताब"}
    assert TEXT_CATEGORIES["pattern"]("Oslo 0150-ÅB") == "Xx 9999-X"
    assert TEXT_CATEGORIES["end"]("so it goes?!") == '"?!"'


def test_counts_of_traits_are_the_sums_of_their_rows(rng):
    table = read_table(
        pd.DataFrame(
            {"t": texts(300, rng).mask(lambda c: c < "b"), "d": times(300, rng)}
        )
    )
    pilot, units = Tallied.of(table), np.arange(300) % 3
    rules = [e.rule for e in choose_slices(pilot) if isinstance(e.rule, Inside)]
    masks = np.array([rule.rows(pilot.cells) for rule in rules])
    assert masks.sum(axis=1).min() >= 5  # so no finding quotes what fewer rows share
    expected = [masks[:, units == u].sum(axis=1) for u in range(3)]
    assert_array_equal(Bank(rules).totals(table, Units(units, 3)), expected)


def test_slices_do_not_depend_on_the_order_of_the_rows(rng):
    """They are then the same for every labeling, which keeps the p-value exact."""
    frame = pd.DataFrame({"t": texts(300, rng).str.title(), "d": times(300, rng)})

    def listed(rows):
        table = read_table(rows)
        entries = choose_slices(Tallied.of(table))
        return {
            e.rule.name(table.schema): round(e.share, 9)
            for e in entries
            if isinstance(e.rule, Inside)
        }

    assert listed(frame) == listed(frame[::-1])


def test_monitor_and_closeness_see_traits(rng):
    a, b, _ = spoiled(texts(3000, rng), lambda c: c.str.upper(), 0.2)
    monitor = ks.DriftMonitor(50, alpha=0.05, random_state=0).fit(a)
    in_window = monitor.scan(b[275:325]).findings[0]
    closeness = ks.closeness_test(a, b, random_state=0)
    assert not closeness.is_close
    assert closeness.findings[0].kind == in_window[0].kind == "text"
    assert closeness.gap == pytest.approx(0.2, abs=0.03)
    assert_array_equal(in_window[0].mask(b), b.c.str.isupper())


@pytest.mark.parametrize(
    ("make", "change", "words"),
    [
        (texts, lambda c: c.str.replace(" ", "%20", n=1), 'contains ("%"|a digit)'),
        (times, lambda c: c + pd.to_timedelta(20 - c.dt.hour, "h"), "falls between"),
    ],
)
def test_monitor_sees_a_trait_that_its_history_lacks(make, change, words, rng):
    a, b, _ = spoiled(make(3000, rng), change, 0.01)
    monitor = ks.DriftMonitor(50, alpha=0.05, random_state=0).fit(a)
    assert re.search(words, monitor.scan(b[:50]).findings[0][0].description)


def test_memory_does_not_grow_with_the_length_of_texts(rng):
    column = texts(200, rng) + " " + pd.Series([f"{i} " * 20_000 for i in range(200)])
    pilot = Tallied.of(read_table(column))
    tracemalloc.start()
    choose_slices(pilot)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < column.str.len().sum() / 5
    assert "2,000 of 80," in " ".join(pilot.left_out)
