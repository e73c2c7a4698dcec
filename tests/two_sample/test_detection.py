"""The design that the test finds by itself, and the changes that it must not hide."""

import json
import pickle
import warnings
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from simulated import series
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_kscore import TwoSampleTest, closeness_test, k_sample_test, two_sample_test
from sklearn_kscore._input.reading.tables import read_table
from sklearn_kscore._two_sample.aside import forms_differ

pytestmark = [
    pytest.mark.usefixtures("few_trees"),
    pytest.mark.filterwarnings("ignore::sklearn_kscore.exceptions.DataWarning"),
]
NOTHING = {"set_aside": {}, "groups": None, "ordered": False}
N = 300


def run(*tables, **options):
    return two_sample_test(*tables, n_resamples=199, random_state=0, **options)


def moved(result):
    return result.feature_names[result.feature_pvalues <= 0.01].tolist()


def plain(rng, n=N):
    size = rng.lognormal(size=n)
    kind = rng.choice(list("pqr"), n)
    return pd.DataFrame(
        {"size": size, "cost": size * rng.lognormal(3, 0.3, n), "kind": kind}
    )


def month(rng, start, hours=24):
    seconds = 86400 * rng.integers(28, size=N) + rng.integers(3600 * hours, size=N)
    return pd.Timestamp(start) + pd.to_timedelta(np.sort(seconds), "s")


def visits(rng, ids, effects, shift=0):
    values = effects[ids] + 0.5 * rng.normal(size=(len(ids), 2))
    return pd.DataFrame(
        {"who": ids, "pulse": values[:, 0] + shift, "mass": values[:, 1]}
    )


def patients(rng, shift=0):
    effects, arms = rng.normal(size=(80, 2)), rng.permutation(80).reshape(2, 40)
    return [visits(rng, arms[c].repeat(6), effects, c * shift) for c in (0, 1)]


KEYS = {
    "number": lambda rng: np.arange(2 * N).reshape(2, N) + 7000,
    "sparse number": lambda rng: np.sort(rng.choice(10**7, 2 * N)).reshape(2, N),
    "code that gains a digit": lambda rng: [
        [f"INV-{i}" for i in rng.permutation(N) + start] for start in (9700, 10_000)
    ],
    "timestamp": lambda rng: [month(rng, "2025-02-01"), month(rng, "2025-03-01")],
    "seconds": lambda rng: 0.25 * np.arange(2 * N).reshape(2, N),
    "state": lambda rng: ["Texas", "New York"],
}


@pytest.mark.parametrize("name", KEYS)
def test_key_leaves_the_answer_of_the_table_without_it(name, rng):
    a, b = plain(rng), plain(rng)
    first, second = KEYS[name](rng)
    result = run(a.assign(key=first), b.assign(key=second))
    assert list(result.design["set_aside"]) == ["key"]
    assert result.pvalue == pytest.approx(run(a, b).pvalue, abs=0.02)
    assert result.is_exact
    assert "'key' was set aside" in str(result).splitlines()[1]
    assert "design=None" in result.notes[0]
    assert str(result).count("design=None") == 1
    assert np.isnan(result.feature_table["difference"][-1])
    assert moved(run(a.assign(key=first), b.assign(key=second), design=None)) == ["key"]


def test_what_does_not_follow_from_the_period_is_still_compared(rng):
    a, b = plain(rng), plain(rng)
    codes = np.array([f"INV-{i}" for i in range(2 * N)], object)
    codes[N::5] = [code.lower() for code in codes[N::5]]
    a = a.assign(code=codes[:N], at=month(rng, "2025-02-01"), no=np.arange(N))
    b = b.assign(code=codes[N:], at=month(rng, "2025-03-01", 12), no=N + np.arange(N))
    b.loc[::6, "no"] = np.nan
    result = run(a, b)
    assert list(result.design["set_aside"]) == moved(result) == ["code", "at", "no"]
    about_code = next(f for f in result.findings if f.columns == ("code",))
    assert_array_equal(np.flatnonzero(about_code.mask(b)), np.arange(0, N, 5))


def in_cents(rng, a, b):
    return a.assign(cost=a.cost.round()), b.assign(cost=100 * b.cost.round())


def even_amounts_in_cents(rng, a, b):
    first, second = np.sort(rng.integers(2000, 90_000, (2, N)))
    return a.assign(cost=first), b.assign(cost=100 * second)


def list_prices_in_cents(rng, a, b):
    """Each price marks a product, and a product's rows are alike."""
    products, sizes = rng.integers(40, size=(2, N)), rng.lognormal(size=40)
    return [
        t.assign(cost=(20 + ids) * factor, size=sizes[ids] * rng.lognormal(0, 0.1, N))
        for t, ids, factor in zip((a, b), products, (1, 100), strict=True)
    ]


def went_empty(rng, a, b):
    return a.assign(cost=7.0), b.assign(cost=np.nan)


def dates_a_century_off(rng, a, b):
    return a.assign(cost=month(rng, "2025-02-01")), b.assign(
        cost=month(rng, "1925-02-01")
    )


def dates_overwritten(rng, a, b):
    return a.assign(cost=month(rng, "2025-02-01")), b.assign(
        cost=pd.Timestamp("2025-06-01")
    )


def zeros_lost(rng, a, b):
    """Rows with the same postal code are alike, as a subject's are."""
    codes, sizes = rng.integers(40, size=(2, N)), rng.lognormal(size=40)
    return [
        t.assign(cost=[f"NO-{code:0{width}}" for code in 100 + ids], size=sizes[ids])
        for t, ids, width in zip((a, b), codes, (4, 3), strict=True)
    ]


def other_mix(rng, a, b):
    shares = rng.dirichlet(np.full(50, 3), 2)
    states = [rng.choice(50, N, p=p) for p in shares]
    return [
        t.assign(cost=[f"s{s}" for s in ids], size=t["size"] * (1 + ids % 3))
        for t, ids in zip((a, b), states, strict=True)
    ]


def codes_replaced(rng, a, b):
    return [
        t.assign(cost=[f"P{code}" for code in rng.integers(60, size=N) + start])
        for t, start in ((a, 100), (b, 500))
    ]


def sorted_and_shifted(rng, a, b):
    return a.sort_values("size"), b.assign(cost=1.5 * b.cost).sort_values("size")


def sorted_by_a_lost_column(rng, a, b):
    return [t.drop(columns="size") for t in sorted_and_shifted(rng, a, b)]


def sorted_by_a_lost_class(rng, a, b):
    classes = np.arange(2 * N) * 3 // (2 * N)
    cost = 4 * classes + rng.normal(size=2 * N)
    return a.assign(cost=cost[:N]), b.assign(cost=cost[N:] - 6 * (classes[N:] == 2))


def broken_halfway(rng, a, b):
    return a, b.assign(cost=b.cost.where(np.arange(N) < N / 2, -999))


@pytest.mark.parametrize(
    "spoil",
    [
        in_cents,
        even_amounts_in_cents,
        list_prices_in_cents,
        went_empty,
        dates_a_century_off,
        dates_overwritten,
        zeros_lost,
        other_mix,
        codes_replaced,
        sorted_and_shifted,
        sorted_by_a_lost_column,
        sorted_by_a_lost_class,
        broken_halfway,
    ],
)
def test_real_change_is_judged_as_without_a_design(spoil, rng):
    a, b = spoil(rng, plain(rng), plain(rng))
    result = run(a, b)
    assert result.design == NOTHING
    assert result.reject
    assert "cost" in moved(result)


def test_only_column_is_never_set_aside():
    result = run(np.arange(100), np.arange(100, 200))
    assert result.reject
    assert result.design == NOTHING


@pytest.mark.parametrize(("shift", "verdict"), [(0, "no difference"), (2, "still")])
def test_column_that_separates_the_samples_gets_a_verdict_without_it(
    shift, verdict, rng
):
    a, b = rng.normal(size=(2, 100, 3))
    result = run(a, np.add(b, [50, shift, 0]))
    assert result.findings[0].columns == ("x0",)
    assert "'x0' can tell the samples apart alone" in str(result).splitlines()[1]
    assert verdict in str(result).splitlines()[1]


@pytest.mark.parametrize("spell", [int, "P-{}".format])
def test_subjects_become_groups_and_nobody_is_quoted(spell, rng):
    a, b = (t.assign(who=t.who.map(spell)) for t in patients(rng, 1.5))
    result, told = run(a, b), run(a, b, groups="who")
    assert result.design == told.design == NOTHING | {"groups": "who"}
    assert moved(result) == moved(told) == ["pulse"]
    assert result.effect_size == pytest.approx(told.effect_size, abs=0.05)
    assert "P-" not in result.to_html() + json.dumps(result.to_dict())


def test_subjects_whose_ids_were_spelled_anew_are_a_finding(rng):
    a, b = patients(rng)
    result = run(
        a.assign(who=a.who.map("P{}".format)), b.assign(who=b.who.map("p{}".format))
    )
    assert result.design["groups"] == "who"
    assert moved(result) == ["who"]


def test_pairs_are_found_and_give_the_mean_change(rng):
    before = pd.DataFrame({"who": np.arange(200), "score": rng.normal(50, 15, 200)})
    after = before.assign(score=before.score + rng.normal(2, 0.5, 200))
    result = run(before, after)
    assert result.design["groups"] == "who"
    assert result.is_exact
    low, high = (result.feature_table[key][1] for key in ("low", "high"))
    assert 1.8 < low < 2 < high < 2.2
    assert f"{low:.3g} to {high:.3g}" in str(result)


def test_positions_in_sorted_files_are_no_pairs(rng):
    a, b = (plain(rng).sort_values("size").assign(row=np.arange(N)) for _ in "ab")
    assert run(a, b).design["groups"] is None


def test_series_is_found_by_position_or_by_its_clock(rng):
    a, b = (pd.DataFrame(x).add_prefix("x") for x in series(rng, 600, 0.8, 3))
    expected = run(a, b, ordered=True).pvalue
    assert run(a, b).pvalue == expected
    clock = pd.date_range("2025-01-01", periods=1200, freq="D")
    a, b = a.assign(at=clock[:600]), b.assign(at=clock[600:])
    result = run(a.sample(frac=1, random_state=0), b.sample(frac=1, random_state=0))
    assert result.design["ordered"]
    assert result.pvalue == pytest.approx(expected, abs=0.1)


def trending(rng):
    clock = pd.date_range("2025-01-01", periods=2 * N, freq="D")
    level = np.arange(2 * N) / N + 0.1 * rng.normal(size=2 * N)
    table = pd.DataFrame({"at": clock, "level": level, "noise": rng.normal(size=2 * N)})
    return table[:N], table[N:]


def test_trend_gets_no_pvalue_and_hides_no_change(rng):
    a, b = trending(rng)
    result = run(a, b)
    assert np.isnan(result.pvalue)
    assert not result.reject
    assert "trend from a change" in str(result).splitlines()[0]
    assert result.findings[0].columns == ("level",)
    assert "nan" not in str(result).lower()
    assert ">nan" not in result.to_html().lower()
    json.dumps(result.to_dict(), allow_nan=False)
    assert pickle.loads(pickle.dumps(result)).to_dict()["pvalue"] is None
    assert moved(run(a, b.assign(noise=b.noise + 1))) == ["noise"]
    assert moved(run(a, b.assign(level=100 * b.level))) == ["level"]


def test_several_samples_find_their_design(rng):
    effects = rng.normal(size=(90, 2))
    parts = [
        visits(rng, np.arange(c, 90, 3).repeat(5), effects, 3 * (c == 2))
        for c in range(3)
    ]
    table = pd.concat(parts, keys=list("uvw"), names=["arm"])
    result = k_sample_test(table, by="arm", n_resamples=199, random_state=0)
    assert result.names == ("u", "v", "w")
    assert result.design["groups"] == "who"
    assert [pair for pair, p in result.pair_pvalues.items() if p <= 0.05] == [
        (0, 2),
        (1, 2),
    ]


def test_users_classifier_does_not_see_a_key(rng):
    X = np.column_stack([np.arange(400), rng.normal(size=400)])
    result = run(X[:200], X[200:], estimator=LogisticRegression())
    assert result.member_pvalues["held-out LogisticRegression"] > 0.05


def test_halves_of_a_pipeline_keep_the_subjects_that_a_step_drops(rng):
    table, y = pd.concat(patients(rng)), np.repeat([0, 1], 240)
    steps = SelectKBest(lambda X, y: np.r_[0, X[y == 1, 1:].mean(axis=0) ** 2], k=1)
    test = make_pipeline(steps, TwoSampleTest(random_state=0)).fit(table, y)[-1]
    assert "Rows with the same 'who' were taken for one subject." in test.notes_


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_by_splits_one_table_and_keeps_the_order_of_its_rows(library, rng):
    table = plain(rng, 400).assign(arm=rng.choice([2, 1], 400))
    table["size"] += 5 * (table.arm == 2)
    weights = 1 + rng.random(400)
    result = run(library(table), by="arm", sample_weight=weights)
    order = np.argsort(table.arm.to_numpy(), kind="stable")
    parts = (part.drop(columns="arm") for _, part in table.groupby("arm"))
    apart = run(*parts, sample_weight=weights[order], names=["arm 1", "arm 2"])
    assert str(result) == str(apart)
    assert_array_equal(result.sample_scores[order], apart.sample_scores)


def test_by_and_ignore_work_on_dask(rng):
    table = plain(rng, 400).assign(arm=rng.choice(["old", "new"], 400))
    table[["size", "cost"]] = table[["size", "cost"]].add(
        5 * (table.arm == "new"), axis=0
    )
    result = run(dd.from_pandas(table, 2), by="arm", ignore="cost")
    assert result.feature_names.tolist() == ["size", "kind"]
    assert "higher in new" in str(result) or "lower in old" in str(result)


def test_keys_are_set_aside_on_dask(rng):
    a, b = plain(rng, 3000), plain(rng, 3000)
    a, b = a.assign(no=np.arange(3000)), b.assign(no=3000 + np.arange(3000))
    result = run(dd.from_pandas(a, 3), dd.from_pandas(b.assign(cost=2 * b.cost), 3))
    assert list(result.design["set_aside"]) == ["no"]
    assert moved(result) == ["cost"]


def test_ignored_columns_are_not_compared(rng):
    a, b = plain(rng), plain(rng)
    spoiled = b.assign(cost=9 * b.cost, lists=[[1]] * N)
    expected = run(a.drop(columns="cost"), b.drop(columns="cost")).pvalue
    assert run(a, spoiled, ignore=["cost", "lists"]).pvalue == expected
    x = rng.normal(size=(2, 100, 3))
    assert moved(run(x[0], x[1] + 2, ignore=[0, "x2"])) == ["x1"]
    X, y = pd.concat([a, spoiled.drop(columns="lists")]), np.repeat([0, 1], N)
    test = TwoSampleTest(ignore="cost", n_resamples=199, random_state=0).fit(X, y)
    assert np.isnan(test.feature_pvalues_[1])
    assert not test.reject_
    assert test.predict(a).shape == (N,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "knid"}, "by names 'knid', which is no column .* Did you mean 'kind'"),
        ({"by": "kind"}, "has 3: 'p', 'q'.* use k_sample_test"),
        ({"by": "size"}, "300 values in 300 rows"),
        ({"by": np.arange(N) % 2}, "by must be the name of one column"),
        ({}, "either two samples, or one table and by"),
    ],
)
def test_wrong_by_is_explained(options, message, rng):
    with pytest.raises(ValueError, match=message):
        run(plain(rng), **options)


def test_subjects_are_found_on_dask(rng):
    a, b = (dd.from_pandas(table, 2) for table in patients(rng))
    result = run(a, b)
    assert result.design["groups"] == "who"
    assert result.pvalue == run(a, b, groups="who").pvalue


def with_names(rng):
    """Each patient has a name, and those of the second arm are mostly from Oslo."""
    a, b = patients(rng, 1.5)
    for table, city in (a, "Lima"), (b, "Oslo"):
        table["name"] = [f"Name{who}" for who in table.who]
        table["city"] = np.where(table.who % 4, city, table["name"] + "ville")
    return a, b


@pytest.mark.parametrize(
    "tool",
    [run, partial(run, groups="who"), partial(run, design=None), closeness_test],
    ids=["found", "given", "none", "closeness"],
)
def test_no_value_of_a_few_subjects_is_quoted(tool, rng):
    result = tool(*with_names(rng))
    pictures = [finding._picture for finding in result.findings]
    said = str(result) + json.dumps(result.to_dict()) + repr(pictures)
    assert "Oslo" in said or "Lima" in said
    assert "Name" not in said


def test_uneven_numbers_are_subjects_only_by_their_name(rng):
    a, b = (table.assign(who=table.who**3) for table in patients(rng))
    assert run(a, b).design["groups"] is None
    named = (table.rename(columns={"who": "patient_id"}) for table in (a, b))
    assert run(*named).design["groups"] == "patient_id"


def test_verdict_without_a_respelled_column_does_not_see_its_spelling(rng):
    a, b = plain(rng), plain(rng)
    result = run(a, b.assign(kind=b.kind.str.upper()))
    expected = run(a.assign(kind="p"), b.assign(kind="p")).pvalue
    assert expected > 0.05
    assert "In the other columns, no difference was found" in str(result)


def test_hours_of_a_few_days_differ_only_by_chance(rng):
    times = read_table(
        pd.DataFrame({"t": pd.date_range("2020", periods=9000, freq="min")})
    )
    draws = (rng.choice(9000, 1000, replace=False) for _ in range(100))
    # At a level of 0.001, two in 100 happen once in 200 times.
    assert sum(forms_differ(times.take(at), at // 4500) for at in draws) < 2


@pytest.mark.parametrize("quick", [0, 0.6])
def test_slow_levels_are_a_series_only_with_a_quick_dependence_too(quick, rng):
    levels = rng.normal(size=(2, 5, 3)).repeat(400, axis=1)
    a, b = levels + lfilter([1], [1, -quick], rng.normal(size=levels.shape), axis=1)
    with warnings.catch_warnings(action="ignore"):
        assert two_sample_test(a, b, n_resamples=19).design["ordered"] == (quick > 0)
