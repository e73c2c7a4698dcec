"""Findings come largest first, say each thing once, and have numbers that are right."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_kscore import DriftMonitor, closeness_test, k_sample_test, two_sample_test
from sklearn_kscore._format import (
    format_apart,
    format_count,
    format_share,
    format_shares,
    format_value,
)

pytestmark = [
    pytest.mark.usefixtures("few_trees"),
    pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning"),
]


def compare(a, b, **options):
    return two_sample_test(a, b, n_resamples=99, random_state=0, **options)


def said(a, b, **options):
    return [str(finding) for finding in compare(a, b, **options).findings]


def percentages(finding):
    return [float(text) / 100 for text in re.findall(r"([\d.]+)% of", str(finding))]


def customers(rng, has_left, n=600):
    """Customers who differ in seven related columns, the first of them most."""
    mood = rng.normal(size=(n, 1))
    shifts = has_left * np.array([1.8, 1.1, 1.0, 1.0, 0.9, 0.9, 0.8])
    table = pd.DataFrame(0.7 * mood + 0.7 * rng.normal(size=(n, 7)) + shifts)
    table = table.add_prefix("x").assign(fee=rng.normal(50, 5, n))
    return table.assign(x0=np.where(table.x0 > 0.9, "monthly", "yearly"))


def test_each_large_difference_is_stated_once_and_a_small_fault_keeps_a_place(rng):
    a, b = customers(rng, False), customers(rng, True)
    b.loc[:14, "fee"] = -999
    result = compare(a, b)
    columns = [finding.columns for finding in result.findings]
    assert columns[0] == ("x0",) and columns[-1] == ("fee",)
    assert sorted(columns) == sorted((name,) for name in a)
    assert "  8. fee = -999: 2.5% of b, none of a" in str(result)


def test_fault_keeps_a_place_in_a_column_that_also_moved(rng):
    a, b = (pd.DataFrame({"age": rng.integers(20, top, 800)}) for top in (50, 80))
    a.loc[:19, "age"] = -1
    main, fault = said(a, b)
    assert fault == "age = -1: none of b, 2.5% of a" and main.startswith("age ")


def test_several_samples_closeness_and_the_monitor_lead_with_the_largest(rng):
    def table(n, is_odd=False):
        rows = pd.DataFrame(rng.normal(size=(n, 2)), columns=["level", "code"])
        rows["level"] += 0.7 * is_odd
        rows.loc[: n // 8 if is_odd else -1, "code"] = -999
        return rows

    usual, odd = table(400), table(400, True)
    several = k_sample_test(usual, table(400), odd, n_resamples=99, random_state=0)
    report = DriftMonitor(400, random_state=0).fit(table(12_000)).scan(odd)
    close = closeness_test(usual, odd, random_state=0)
    # Closeness first shows the filter that has the gap, whatever its columns.
    assert "level" in close.findings[0].columns
    assert several.findings[0].columns == report.findings[0][0].columns == ("level",)
    for findings in several.findings, report.findings[0], close.findings:
        assert [f.columns for f in findings].count(("level",)) == 1
        assert any("code" in f.columns for f in findings)


@pytest.mark.parametrize(
    ("convert", "words"),
    [
        (lambda x: x / 1000, "about 1,000 times smaller in b, as if rescaled: median"),
        (lambda x: x * 100, "about 100 times larger in b, as if rescaled: median"),
        (lambda x: x + 100_000, "about 100,000 higher in b, as if offset: median"),
        (lambda x: -x, "has the opposite sign in b"),
        (lambda x: x * (np.arange(len(x)) >= 20), "x0 = 0: 2.0% of b, none of a"),
        (lambda x: x**2 // 20_000, "x0 is higher in b: median"),
    ],
)
def test_conversion_is_named_only_if_it_explains_the_change(convert, words, rng):
    a, b = rng.lognormal(10.6, 0.5, (2, 1000)).round()
    (finding,) = said(a, convert(b))
    assert words in finding


def test_species_of_different_size_are_not_called_rescaled(rng):
    a, b = rng.normal(40, 3, (2, 150)) * [[1], [1.25]]
    assert said(a, b)[0].startswith("x0 is higher in b: median")


def test_dates_that_are_offset(rng):
    a, b = (
        pd.DataFrame(
            {"due": pd.to_datetime(rng.integers(60, size=500) + days, unit="D")}
        )
        for days in (0, 100)
    )
    assert said(a, b)[0].startswith("due is about 100 days later in b, as if offset")


def test_column_that_was_emptied_is_one_finding(rng):
    a = pd.DataFrame({"plan": rng.choice(["u", "v"], 200), "x": rng.normal(size=200)})
    b = a.assign(plan=None, x=rng.normal(size=200))
    assert said(a, b) == ["plan is empty: all of b, none of a"]


def test_another_mix_names_its_values_and_marks_them(rng):
    names, odds = np.array(list("ABCDEFGHIJKLMNOP")), np.r_[[4] * 3, [1] * 13]
    a, b = rng.choice(names, 1000), rng.choice(names, 1000, p=odds / odds.sum())
    (finding,) = compare(pd.DataFrame({"job": a}), pd.DataFrame({"job": b})).findings
    assert re.match(r"job = [A-C], [A-C] or [A-C]: ", str(finding))
    assert (finding.kind, finding.shares) == ("levels", None)
    expected = [np.isin(own, names[:3]).mean() for own in (a, b)]
    assert_allclose(percentages(finding), expected[::-1], atol=0.0051)
    assert_allclose(finding._picture["shares"][:, 1].sum(axis=1), expected, atol=1e-6)


def test_shift_of_one_tail_gives_that_tail(rng):
    a, b = rng.normal(size=(2, 3000)) * 5 + rng.exponential(size=(2, 3000)) ** 2 * [
        [5],
        [15],
    ]
    (finding,) = compare(a, b).findings
    bound = float(re.search(r"; x0 at least ([\d.]+): ", str(finding))[1])
    expected = [(own >= bound).mean() for own in (b, a)]
    assert_allclose(percentages(finding), expected, atol=0.0051)


@pytest.mark.parametrize("design", ["strata", "adjust_for", "sample_weight"])
def test_figures_under_a_design_are_marked(design, rng):
    site = np.r_[rng.random(400) < 0.3, rng.random(400) < 0.7]
    table = pd.DataFrame({"x": rng.normal(10, 1, 800), "y": 0.0, "site": site})
    table.loc[400:, "x"] += 0.5
    table.loc[400:440, "y"] = 1
    option = {design: 1 + rng.random(800) if design == "sample_weight" else "site"}
    word = "weighted" if design == "sample_weight" else "adjusted"
    findings = said(table[:400], table[400:], **option)
    assert len(findings) >= 2 and all(f": {word} " in text for text in findings)


def test_weaker_correlation_keeps_the_order_of_the_samples(rng):
    a, b = rng.normal(size=(2, 300, 2))
    a[:, 1] = 0.6 * a[:, 0] + 0.8 * a[:, 1]
    found = {f.kind: str(f) for f in compare(a, b).findings}
    assert re.search(
        r"less closely in b: .* -?0\.[01]\d against 0\.[56]", found["correlation"]
    )


def test_numbers_read_as_a_person_would_write_them():
    assert format_share(sum([0.1] * 10) - 1e-16) == "all"
    assert format_shares((0.25, 0), "ab") == "none of b, 25% of a"
    assert [format_count(n, "row") for n in (1, 1200)] == ["1 row", "1,200 rows"]
    assert format_apart(40.123, 40_123) == (40.1, 40_100)
    shown = [format_value(x, "number", "") for x in format_apart(1e12 + 0.5, 1e12)]
    assert shown == ["1,000,000,000,000.5", "1,000,000,000,000"]


def test_usual_size_of_equal_windows_is_one_number(rng):
    rows = pd.DataFrame({"day": np.r_[np.arange(30).repeat(50), [30] * 150]})
    rows = rows.assign(day=pd.to_datetime(rows.day, unit="D"), x=rng.normal(size=1650))
    report = (
        DriftMonitor("1D", time="day", random_state=0)
        .fit(rows[:1500])
        .scan(rows[1500:])
    )
    assert str(report.findings[0][0]) == "150 rows, usually 50"


@pytest.mark.parametrize(
    ("shift", "scale", "kind"), [(2, 1, "location"), (0.4, 3, "spread")]
)
def test_small_sample_far_off_is_shifted_and_not_narrower(rng, shift, scale, kind):
    a, b = rng.normal(size=1500), rng.normal(shift, scale, 70)
    findings = two_sample_test(a, b, n_resamples=99, random_state=0).findings
    assert {f.kind for f in findings} & {"location", "spread"} <= {kind}
    assert findings and "varies less" not in str(findings[0])


def test_wrong_unit_in_many_rows_is_a_set_of_rows_and_not_a_shift(rng):
    a, b = rng.normal(100, 10, size=(2, 1500))
    b[:450] /= 100
    (finding,) = compare(a, b).findings
    assert finding.kind == "tail" and finding.mask(b)[:450].all()
    assert finding.mask(b)[450:].mean() < 0.05


def test_column_that_only_follows_a_larger_change_is_not_stated(rng):
    cause = rng.normal(size=(2, 3000)) + np.array([[0], [0.8]])
    effect = 0.3 * cause + rng.normal(size=(2, 3000))
    result = compare(*np.stack([cause, effect], axis=2))
    assert [finding.columns for finding in result.findings] == [("x0",)]
    assert result.feature_pvalues[1] <= 0.05
