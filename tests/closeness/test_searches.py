"""Tables are not close where any sort of filter has a large gap."""

import pickle
from itertools import chain, cycle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from level import as_pvalue, assert_level
from scipy import sparse

from sklearn_kscore import closeness_test
from sklearn_kscore._closeness import intervals, sets

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")


def table(rng, n):
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D")
    x, y, z = rng.normal(size=(3, n))
    return pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.5, x, x.round(1)),
            "y": y,
            "z": z,
            "shop": rng.choice(list("abcdefghijkl"), n),
            "start": start,
            "end": start + pd.to_timedelta(rng.choice([-5, -2, 3, 8], n), "D"),
            "tip": np.where(rng.random(n) < 0.5, np.nan, 1),
        }
    )


# Each filter holds half of the rows, and comes with the kind of its finding.
FILTERS = {
    "range": (lambda t: t.y.abs() < 0.6745, "range"),
    "set": (lambda t: t.shop.isin(list("acfgjl")), "set"),
    "rounding": (lambda t: t.x == t.x.round(1), "round"),
    "pair": (lambda t: t.y * t.z > 0, "segment"),
    "empty cells": (lambda t: t.tip.isna() == (t.z > 0), "segment"),
    "order": (lambda t: t.end < t.start, "relation"),
    "three columns": (lambda t: (t.y * t.z > 0) == t.tip.isna(), "region"),
    "radius": (lambda t: t.x**2 + t.y**2 + t.z**2 < 2.366, "region"),
}


def tilted(rng, n, name, gap):
    """Draw rows of which `gap` more than half pass a filter."""
    rows = table(rng, 3 * n)
    passes, k = FILTERS[name][0](rows), rng.binomial(n, 0.5 + gap)
    return pd.concat([rows[passes][:k], rows[~passes][: n - k]], ignore_index=True)


@pytest.mark.slow
def test_close_is_said_at_most_alpha_of_the_time_at_the_margin(rng):
    def is_close(name, gap):
        a, b = table(rng, 300), tilted(rng, 300, name, gap)
        kept = ["start", "end"] if name == "order" else ["x", "y", "z", "shop", "tip"]
        return closeness_test(a[kept], b[kept], margin=0.3, random_state=rng).is_close

    assert is_close("set", 0)
    said = {name: [is_close(name, 0.3) for _ in range(12)] for name in FILTERS}
    # At a rate of 5%, four in twelve have a chance of 0.002. At 50%, it is 0.93.
    assert max(map(sum, said.values())) < 4, said
    in_turns = chain.from_iterable(zip(*said.values(), strict=True))
    further = (is_close(name, 0.3) for name in cycle(FILTERS))
    assert_level(map(as_pvalue, chain(in_turns, further)))


@pytest.mark.parametrize("name", FILTERS)
def test_each_sort_of_filter_is_found_and_can_be_stored(rng, name):
    a, b = table(rng, 700), tilted(rng, 600, name, 0.4)
    result = pickle.loads(pickle.dumps(closeness_test(a, b, random_state=0)))
    assert result.gap_interval[0] > 0.15
    assert result.gap_interval[1] > 0.4 - 0.03
    assert FILTERS[name][1] in [finding.kind for finding in result.findings]
    for finding in result.findings:
        shares = finding.mask(a).mean(), finding.mask(b).mean()
        if not finding.description.endswith(("choose it", "many rows")):
            assert finding.shares == pytest.approx(shares)


def test_a_pair_among_the_last_columns_survives_the_cap(monkeypatch, rng):
    monkeypatch.setattr("sklearn_kscore._limits.CLOSENESS_CONDITIONS", 120)
    a, b = rng.normal(size=(2, 300, 110))
    a[:, -1], b[:, -1] = a[:, -2], -b[:, -2]
    result = closeness_test(sparse.csr_array(a), b, random_state=0)
    assert result.gap_interval[0] > 0.7
    assert set(result.findings[0].columns) == {"x108", "x109"}
    notes = " ".join(result.notes)
    for words in "120 of 440 conditions", "100 of 110 columns", "75 of 110 columns":
        assert words in notes


@pytest.mark.parametrize("as_text", [False, True])
def test_values_that_the_tables_do_not_share_are_counted_but_not_quoted(rng, as_text):
    a, b = (2 * np.arange(400).repeat(4) + i for i in (1000, 1001))
    a, b = (np.char.add("id", x.astype(str)) if as_text else x for x in (a, b))
    result = closeness_test(a, b, random_state=0)
    assert result.gap > 0.95
    assert result.findings[0].description.startswith("x0 is one of 400 values")


@pytest.mark.parametrize("n_codes", [300, 3000, 10_000])
@pytest.mark.parametrize("as_text", [True, False])
def test_many_codes_that_are_each_a_little_off_are_not_close(rng, n_codes, as_text):
    tilts = np.ones(n_codes), rng.permutation(np.tile([0.84, 1.16], n_codes // 2))
    codes = [rng.choice(n_codes, 5000, p=t / n_codes) for t in tilts]  # 8 points apart
    a, b = (
        pd.DataFrame({"item": np.char.add("i", c.astype(str)) if as_text else c})
        for c in codes
    )
    result = closeness_test(a, b, margin=0.07, random_state=0)
    assert result.gap_interval[1] > 0.08


def test_the_verdict_names_the_column_whose_values_are_too_many(rng):
    a, b = (
        pd.DataFrame({"item": rng.integers(2000, size=4000), "x": rng.random(4000)})
        for _ in range(2)
    )
    result = closeness_test(a, b, margin=0.08, random_state=0)
    assert "Only the many values of 'item'" in str(result).splitlines()[0]
    for given, ignore in ((a, b), "item"), ((a.to_numpy(), b.to_numpy()), 0):
        assert closeness_test(*given, margin=0.08, ignore=ignore).is_close


def test_keys_are_set_aside_but_not_their_empty_cells(rng):
    rows = pd.DataFrame({"order": np.arange(8000.0), "x": rng.random(8000) < 0.3})
    rows["time"] = pd.Timestamp("2025") + pd.to_timedelta(rows["order"], "h")
    a, b = rows[:4000], rows[4000:].copy()
    result = closeness_test(a, b, margin=0.08, random_state=0)
    assert result.is_close
    assert "'order' was set aside" in str(result).splitlines()[1]
    assert result.feature_table["summary"].tolist().count("not compared") == 2
    b.loc[b.index[::5], "order"] = np.nan
    assert closeness_test(a, b, random_state=0).gap == pytest.approx(0.2)


def test_subjects_widen_the_bounds_and_are_not_told_apart(rng):
    patients = np.arange(600).repeat(10)
    rows = pd.DataFrame(rng.normal(size=(600, 3))[patients]).add_prefix("x")
    rows += 0.05 * rng.normal(size=rows.shape)
    rows["patient"] = np.char.add("p", rng.permutation(600)[patients].astype(str))
    result = closeness_test(rows[:3000], rows[3000:], random_state=0)
    assert "one subject" in str(result)
    assert result.gap_interval[0] == 0
    # The bound is at least that on one share of a half, among 300 + 300 subjects.
    assert result.gap_interval[1] > result.gap + 1.6 * np.sqrt(0.5 / 300) / 2


def test_the_bound_on_all_sets_holds_where_a_learned_set_falls_short(rng):
    shares = np.full((2, 50), 0.02) * [np.ones(50), np.tile([0.9, 1.1], 25)]
    counts = rng.multinomial(7500, shares, (300, 2))
    bounds = [sets.variation_bound(own, 1.645 / np.sqrt(15_000)) for own in counts]
    assert np.mean(np.less(bounds, 0.05)) <= 0.05
    learned = [np.ptp(sets.cross_fitted_counts(own, 1, rng)) for own in counts]
    assert np.mean(learned) / 7500 < 0.04


def test_what_hides_between_two_cuts_raises_the_upper_bound(monkeypatch, rng):
    monkeypatch.setattr(intervals, "_CUTS", (2, 2))
    a = rng.random(40)
    b = np.quantile(a, rng.choice([0.25, 0.75], 40) + rng.normal(0, 0.01, 40))
    assert closeness_test(a, b, random_state=0).gap_interval[1] > 0.5


def test_repeated_rows_count_only_beyond_what_the_sizes_explain(rng):
    a, b = rng.integers(6, size=(2, 1200, 4))
    assert closeness_test(a[:400], b, margin=0.25, random_state=0).is_close
    result = closeness_test(a[:400], b[:100].repeat(4, axis=0), random_state=0)
    assert result.findings[0].kind == "copies"


@pytest.mark.usefixtures("shrunk")
def test_a_small_table_is_searched_beside_a_large_one_on_dask(rng):
    a, b = tilted(rng, 100, "three columns", 0.5), table(rng, 1500)
    parts = dd.from_pandas(a, 1), dd.from_pandas(b, 2)
    assert closeness_test(*parts, random_state=0).gap_interval[1] > 0.5
