"""Planted changes: each must be found, named in the user's terms, and counted."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from sklearn_kscore import KernelDivergence, TwoSampleTest, two_sample_test
from sklearn_kscore.plotting import FindingDisplay


def people(rng, n=1000):
    height = rng.normal(170, 9, n)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, n).astype(float),
            "income": rng.lognormal(10.6, 0.4, n).round(2),
            "state": rng.choice(["CA", "NY", "TX", "WA"], n, p=[0.4, 0.3, 0.1, 0.2]),
            "height": height.round(2),
            "reach": (height + rng.normal(0, 2, n)).round(2),
        }
    )


def compare(a, b, **options):
    return two_sample_test(a, b, n_resamples=199, random_state=0, **options)


def sentinel(b, rng):
    b.loc[:19, "age"] = -999
    return "value", "age = -999: 2.0% of b, none of a", b.age == -999


def new_level(b, rng):
    b.loc[:14, "state"] = "unknown"
    return "value", "state = unknown: 1.5% of b, none of a", b.state == "unknown"


def emptied(b, rng):
    b.loc[:29, "income"] = np.nan
    return "empty", "income is empty: 3.0% of b, none of a", b.income.isna()


def rounded(b, rng):
    b.loc[:99, "income"] = b.income[:100].round()
    return "round", "income is a whole number: 1", b.income % 1 == 0


def wrong_unit(b, rng):
    b.loc[:24, "height"] /= 100
    b["height"] = b.height.round(2)
    return "tail", "height below 100: 2.5% of b, none of a", b.height < 100


def wrong_unit_in_one_state(b, rng):
    b.loc[b.state == "TX", "income"] = (b.income / 1000).round(2)
    return "segment", "state = TX and income below ", b.state == "TX"


def repeated(b, rng):
    b.iloc[:40] = b.iloc[40:80].to_numpy()
    return "copies", "rows that repeat: 8.0% of b, none of a", b.index < 80


SLICES = [
    sentinel,
    new_level,
    emptied,
    rounded,
    wrong_unit,
    wrong_unit_in_one_state,
    repeated,
]


@pytest.mark.parametrize("path", ["rows", "bins", "dask"])
@pytest.mark.parametrize("plant", SLICES)
def test_slice_is_named_counted_and_ranked_first(plant, path, rng, request):
    if path != "rows":
        request.getfixturevalue("shrunk")
        request.getfixturevalue("few_trees")
    a, b = people(rng), people(rng)
    kind, words, rows = plant(b, rng)
    given = [dd.from_pandas(t, npartitions=3) if path == "dask" else t for t in (a, b)]
    result = compare(*given)
    first = result.findings[0]
    assert (first.kind, first.description[: len(words)]) == (kind, words)
    assert len(result.findings) <= 2
    assert_array_equal(first.mask(b), rows)
    assert_allclose(first.shares, [first.mask(a).mean(), np.mean(rows)])
    assert f"1. {first.description}" in str(result)
    scores = np.asarray(result.sample_scores)[len(a) :]
    assert scores[rows].min() > scores[~rows].max()
    if len(first.columns) == 1:
        at = result.feature_names.tolist().index(first.columns[0])
        assert result.feature_pvalues[at] <= first.pvalue


def test_shuffled_column_is_named_with_what_it_no_longer_fits(rng):
    a, b = people(rng), people(rng)
    b.loc[:99, "reach"] = rng.permutation(b.reach[:100])
    (finding,) = compare(a, b).findings
    assert (finding.kind, set(finding.columns)) == ("relation", {"reach", "height"})
    assert finding.mask(b)[:100].mean() > 0.5 > 5 * finding.mask(b)[100:].mean()


@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("path", ["rows", "bins"])
def test_smooth_changes_have_direction_and_units(path, rng, request):
    if path == "bins":
        request.getfixturevalue("shrunk")
    a, b = rng.normal(100, 10, size=(2, 1001, 4))
    b[:, 0] -= 6
    b[:, 1] = 2 * b[:, 1] - 100
    b[:, 3] = 0.8 * b[:, 2] + 0.6 * b[:, 3] - 40
    a, b = a.round(), b.round()
    found = {f.kind: f for f in compare(a, b).findings}
    assert found.keys() == {"location", "spread", "correlation"}
    medians = f"{np.median(b[:, 0]):g} against {np.median(a[:, 0]):g}"
    assert str(found["location"]) == f"x0 is lower in b: median {medians}"
    words, spans = str(found["spread"]).split(" spans ")
    assert words == "x1 varies more in b: the middle half"
    assert_allclose(
        np.array(spans.split(" against "), float),
        [stats.iqr(t[:, 1]) for t in (b, a)],
        atol=1,
    )
    words, figures = str(found["correlation"]).split(": rank correlation ")
    assert words == "x2 and x3 go together in b"
    expected = [stats.spearmanr(t[:, 2:])[0] for t in (b, a)]
    assert_allclose(np.array(figures.split(" against "), float), expected, atol=0.015)
    assert found["location"].shares is None
    with pytest.raises(ValueError, match="has no mask"):
        found["location"].mask(b)


@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
def test_dates_are_shown_as_dates(rng):
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(
        rng.integers(60, size=1000), "D"
    )
    a, b = (pd.DataFrame({"born": part}) for part in (days[:500], days[500:]))
    b.loc[:19, "born"] = pd.Timestamp("1970-01-01")
    assert str(compare(a, b).findings[0]) == "born = 1970-01-01: 4.0% of b, none of a"


def test_shift_of_a_column_and_its_twin_is_one_finding(rng):
    a, b = people(rng), people(rng)
    b[["height", "reach"]] += 4
    result = compare(a, b)
    assert [finding.kind for finding in result.findings] == ["location"]
    assert "Also moved: reach." in str(result)


@pytest.mark.slow
@pytest.mark.usefixtures("few_trees")
def test_twenty_odd_rows_among_a_hundred_thousand(rng):
    a, b = rng.normal(40, 10, size=(2, 50_000, 2))
    b[:20, 0] = -999
    result = compare(a, b)
    assert str(result.findings[0]) == "x0 = -999: 0.040% of b, none of a"
    assert set(np.argsort(result.sample_scores)[-20:]) == set(range(50_000, 50_020))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning")
def test_thousands_of_levels_that_the_samples_do_not_share(rng):
    a, b = (
        pd.DataFrame(
            {"postcode": [f"P{k}" for k in 2 * rng.integers(2500, size=50_000) + odd]}
        )
        for odd in (0, 1)
    )
    result = compare(a, b)
    assert result.findings[0].columns == ("postcode",) and result.effect_size > 0.9


@pytest.mark.slow
@pytest.mark.usefixtures("few_trees")
def test_mostly_zero_column_is_named(rng):
    a, b = rng.exponential(size=(2, 2000, 10)) * (rng.random((2, 2000, 10)) < 0.03)
    b[:, 4] *= 20
    for form in np.asarray, sparse.csr_array:
        first = compare(form(a), form(b)).findings[0]
        assert first.columns == ("x4",)
        assert first.mask(form(b)).mean() == pytest.approx(first.shares[1])


@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("n", [2500, 2501])
def test_repeated_rows_have_no_cliff(n, rng):
    a, b = rng.normal(size=(2, n, 5))
    b[: n // 20] = b[-(n // 20) :]
    assert compare(a, b).findings[0].kind == "copies"


@pytest.mark.usefixtures("few_trees")
@pytest.mark.parametrize("n_columns", [64, 65, 200])
def test_one_correlation_has_no_cliff(n_columns, rng):
    a, b = rng.normal(size=(2, 300, n_columns))
    b[:, 61] = 0.7 * b[:, 12] + np.sqrt(0.51) * b[:, 61]
    assert set(compare(a, b).findings[0].columns) == {"x12", "x61"}


def test_bootstrap_is_reported_as_repeats_and_not_as_moved_mass(rng):
    result = compare(
        people(rng), people(rng).sample(frac=1, replace=True, random_state=0)
    )
    assert [finding.kind for finding in result.findings] == ["copies"]
    assert result.effect_size_interval[0] == 0 and "must change" not in str(result)


def test_no_sentence_rests_on_the_high_end_of_the_interval(rng):
    cells = rng.integers(50, size=(8000, 2))
    rows, is_black = cells + rng.random(cells.shape), cells.sum(axis=1) % 2 == 0
    text = str(compare(rows[is_black], rows[~is_black]))
    assert "The samples differ" in text and "hardly" not in text


def test_verdict_columns_and_findings_agree(rng):
    a, b = rng.normal(size=(2, 200, 30))
    b[:, 0] *= 3  # which a linear kernel cannot see
    result = compare(
        a, b, estimator=LogisticRegression().fit([[0] * 30, [1] * 30], [0, 1])
    )
    assert not result.reject and not result.findings
    assert result.feature_pvalues.min() == result.pvalue


def test_findings_respect_strata(rng):
    site = np.r_[rng.random(1000) < 0.2, rng.random(1000) < 0.8]
    table = pd.DataFrame(
        {"x": rng.normal(3 * site), "y": rng.normal(0 * site), "site": site}
    )
    table.loc[1000:1049, "y"] = 99
    (finding,) = compare(table[:1000], table[1000:], strata="site").findings
    assert str(finding).startswith("y = 99: ")
    assert finding.mask(table).sum() == 50  # though the table still has its strata


@pytest.mark.usefixtures("few_trees")
def test_findings_come_with_groups_own_estimators_and_in_every_form(rng):
    a, b = people(rng, 400), people(rng, 400)
    b.loc[::4, "state"] = "<b>$x_$"
    words = "state = <b>$x_$: 25% of b, none of a"
    assert str(compare(a, b, groups=np.arange(800) // 8).findings[0]) == words
    X = pd.concat([a, b])[["state", "age"]].assign(age=lambda t: t.age / 50)
    test = TwoSampleTest(KernelDivergence(), n_resamples=99, random_state=0)
    result = test.fit(X, np.repeat(["a", "b"], 400)).result_
    assert test.findings_ == result.findings and str(test.findings_[0]) == words
    assert "&lt;b&gt;$x_$: 25%" in result._repr_html_()
    assert json.loads(json.dumps(result.to_dict()))["findings"][0]["shares"] == [
        0,
        0.25,
    ]
    stored = pickle.loads(pickle.dumps(result))
    assert stored.findings[0].mask(pl.from_pandas(b[b.columns[::-1]])).sum() == 100
    figure = stored.plot()
    figure.canvas.draw()
    assert figure.axes[0].get_title() == words


def test_picture_shows_the_shares_of_the_rows(rng):
    a, b = people(rng), people(rng)
    sentinel(b, rng)
    ax = FindingDisplay.from_finding(compare(a, b).findings[0]).ax_
    totals = [sum(bar.get_height() for bar in bars) for bars in ax.containers]
    assert_allclose(totals, [1, 0.98, 0, 0.02], atol=1e-6)
    assert ax.get_xlabel() == "age"


def test_result_quotes_no_rare_value(rng):
    a, b = people(rng), people(rng)
    new_level(b, rng)
    b.loc[500:503, "state"] = "a secret"
    assert b"a secret" not in pickle.dumps(compare(a, b))


@pytest.mark.slow
def test_effect_size_keeps_up_with_boosted_trees(rng):
    kind = rng.integers(12, size=3000)
    table = pd.DataFrame(rng.normal(size=(3000, 8))).add_prefix("x")
    table["kind"], table["code"] = kind, (5 * kind + 3) % 12
    table.loc[1500:, "code"] = rng.permutation(table.code[1500:])
    table.loc[1500:, "x0"] += 1
    y = np.arange(3000) >= 1500
    accuracy = cross_val_score(HistGradientBoostingClassifier(), table, y).mean()
    assert compare(table[~y], table[y]).effect_size > 2 * accuracy - 1 - 0.04


def test_whole_numbers_that_passed_through_single_precision_are_named(rng):
    a, b = rng.integers(2**29, 2**30, (2, 300, 1))
    result = two_sample_test(a, b.astype(np.float32).astype(int), random_state=0)
    assert result.findings[0].description.startswith("x0 is a multiple of 64: all of b")


@pytest.mark.parametrize("as_text", [True, False])
def test_loss_of_all_rare_values_is_named(rng, as_text):
    shares = np.r_[np.full(8, 0.98 / 8), np.full(60, 0.02 / 60)]
    codes = rng.permutation(68)
    a, b = (
        pd.DataFrame(
            {"shop": codes[rng.choice(68, 2000, p=shares)], "x": rng.random(2000)}
        )
        for _ in range(2)
    )
    b = b[b["shop"].isin(codes[:8])]
    if as_text:
        a, b = (t.assign(shop="s" + t["shop"].astype(str)) for t in (a, b))
    finding = two_sample_test(a, b, random_state=0).findings[0]
    assert (finding.kind, finding.columns, finding.shares[1]) == ("rare", ("shop",), 0)
    is_rare = ~a["shop"].isin(b["shop"])
    assert (finding.mask(a) <= is_rare).all()
    assert finding.mask(a).sum() > 0.8 * is_rare.sum()


def test_renamed_category_shows_both_names(rng):
    a, b = rng.choice(["North", "South", "East", "West"], (2, 500)).astype(object)
    b[b == "West"] = "Pacific"
    text = str(two_sample_test(a, b, random_state=0))
    assert "= West" in text
    assert "= Pacific" in text


def test_a_merged_category_is_named_plainly(rng):
    names = ["UA", "B6", "EV", "DL", "AA", "MQ", "VX", "AS", "HA"]
    shares = np.array([17, 17, 16, 16, 16, 16, 1.6, 0.2, 0.2]) / 100
    carriers = rng.choice(names, (2, 20000), p=shares)
    distances = rng.gamma(4, 200, (2, 20000)) + 2000 * (carriers == "VX")
    carriers[1, carriers[1] == "VX"] = "AS"
    a, b = (
        pd.DataFrame({"carrier": c, "km": d})
        for c, d in zip(carriers, distances, strict=True)
    )
    result = two_sample_test(a, b, n_resamples=199, random_state=0)
    gone, grown = (finding.description for finding in result.findings)
    assert gone.startswith("carrier = VX: none of b")
    assert grown.startswith("carrier = AS and km above")  # only long flights joined it


def test_a_few_arbitrary_values_of_many_are_not_listed(rng):
    a, b = (
        np.char.add("c", rng.choice(200, 4000, p=p / p.sum()).astype(str))
        for p in (np.ones(200), rng.permutation(np.tile([1, 3.0], 100)))
    )
    (finding, *_) = two_sample_test(a, b, random_state=0).findings
    assert finding.description.startswith("x0 has another mix of its many values")


@pytest.mark.parametrize(("n", "n_values"), [(2000, 8), (8000, 8), (8000, 60)])
def test_new_category_brings_no_finding_on_the_others(n, n_values, rng, few_trees):
    names = np.char.add("city ", np.arange(10, 10 + n_values).astype(str))
    for _ in range(3):
        a, b = (pd.DataFrame({"home": rng.choice(names, n)}) for _ in "ab")
        b.loc[::100, "home"] = "city 99"
        found = [finding.description for finding in compare(a, b).findings]
        assert found == ["home = city 99: 1.0% of b, none of a"]


def test_respelled_categories_are_named_by_their_form(rng, few_trees):
    names = ["Oslo", "Lima", "Rome", "Bern", "Kyiv", "Doha", "Baku", "Riga"]
    a, b = (pd.DataFrame({"home": rng.choice(names, 20_000)}) for _ in "ab")
    b.loc[::50, "home"] = b.home.str.lower()
    (finding,) = compare(a, b).findings
    assert finding.kind == "text" and finding.shares == (0, 0.02)
