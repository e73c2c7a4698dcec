"""What the user is told about the data, and that clean data hear nothing."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import sklearn_kscore as ks
from sklearn_kscore import (
    KernelDivergence,
    MinimumRiskSelector,
    TwoSampleTest,
)
from sklearn_kscore._input.audit.keys import moves_on
from sklearn_kscore.exceptions import DataWarning

pytestmark = [
    pytest.mark.filterwarnings("error::sklearn_kscore.exceptions.DataWarning"),
    pytest.mark.usefixtures("few_trees"),
]


# These are the checks of the columns as they are, so no key may be set aside.
two_sample_test = partial(ks.two_sample_test, design=None)
k_sample_test = partial(ks.k_sample_test, design=None)


def told(a, b, match, **options):
    """Return the result of a test that says one thing, wherever it should."""
    with pytest.warns(DataWarning, match=match) as caught:
        result = two_sample_test(a, b, n_resamples=99, random_state=0, **options)
    (note,) = result.notes
    assert [(str(w.message), w.filename) for w in caught] == [(note, __file__)]
    assert f"Note: {note}" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["notes"] == [note]
    return result


def beside_noise(rng, *columns):
    return [pd.DataFrame({"x": rng.normal(size=len(c)), "it": c}) for c in columns]


SPELLINGS = {
    "date": lambda v: (pd.Timestamp("2020") + pd.Timedelta(days=int(v))).strftime(
        "%d/%m/%Y"
    ),
    "money": "${:,.2f}".format,
    "percent": "{:.1f}%".format,
    "unit": "{:.0f} kg".format,
    "date in words": lambda v: f"{1 + v % 28:.0f} March {1990 + v % 31:.0f}",
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_text_that_can_hardly_be_used(spell, rng):
    a, b = beside_noise(
        rng, *(list(map(spell, v)) for v in 3000 * rng.random((2, 200)))
    )
    told(a, b, "'it' could hardly be used: .* such as .* Convert it")
    with pytest.warns(DataWarning, match="'it' could hardly be used"):
        MinimumRiskSelector(1).fit(a, np.arange(200) % 2)


def test_free_text_gets_a_plain_note_unless_it_goes_unused(rng):
    a, b = beside_noise(
        rng,
        *(
            [f"called about order {k}" for k in v]
            for v in rng.permutation(400).reshape(2, -1)
        ),
    )
    (note,) = two_sample_test(a, b, n_resamples=19, random_state=0).notes
    assert note.startswith(
        "Column 'it' has mostly distinct texts, so it is compared by"
    )
    told(a, b, "'it' could hardly be used", estimator=KernelDivergence())
    with pytest.warns(DataWarning, match="'it' could hardly be used"):
        MinimumRiskSelector(1).fit(a, np.arange(200) % 2)


@pytest.mark.parametrize(
    "spell",
    [
        lambda k: f"{1 + 1601 * k:05}",
        lambda k: f"{10_001 + 37 * k}-{k:04}",
        lambda k: f"{1000 + k} {chr(65 + k % 26)}{chr(65 + k % 7)}",
        lambda k: f"10.0.{k % 7}.{k}",
    ],
)
def test_codes_are_neither_amounts_nor_dates(spell, rng):
    columns = ([spell(k) for k in own] for own in rng.integers(60, size=(2, 200)))
    a, b = beside_noise(rng, *columns)
    a.loc[:9, "it"] = b.loc[:9, "it"] = [f"abroad {k}" for k in range(10)]
    MinimumRiskSelector(1).fit(pd.concat([a, b]), np.arange(400) % 2)


def test_a_hundred_columns_get_one_warning(rng):
    table = pd.DataFrame(rng.integers(10**6, size=(40, 100))).map("id{}".format)
    with pytest.warns(DataWarning, match="'0' could .* '4' and 95 more") as caught:
        MinimumRiskSelector(1).fit(table, np.arange(40) % 2)
    assert len(caught) == 1


def test_amounts_as_text_are_told_even_if_they_repeat(rng):
    columns = (
        list(map(SPELLINGS["money"], v)) for v in rng.integers(90, size=(2, 900))
    )
    told(*beside_noise(rng, *columns), "no order as text")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["Paris", "New York"], ["paris", "new york"]),
        (["Paris", "New York"], ["Paris", "New York "]),
        (["Paris", "Besançon"], ["Paris", "BesanÃ§on"]),
        (["25/01/2024", "26/01/2024"], ["01/25/2024", "01/26/2024"]),
        (["2024-01-25", "2024-01-26"], ["25.01.24", "26.01.24"]),
        ([True, False], ["Y", "N"]),
        (["Male", "Female"], ["M", "F"]),
        (["Paris", "Besançon"], ["Paris", "Besan\ufffdon"]),
    ],
)
def test_values_spelled_another_way(first, second, rng):
    picks = (rng.random((2, 100)) < 0.7).astype(int)
    a, b = beside_noise(rng, np.array(first)[picks[0]], np.array(second)[picks[1]])
    (note,) = told(a, b, "'it' may be spelled another way").notes
    assert f"a has {str(first[1])!r} where b has {second[1]!r}" in note


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["beagle", "collie"], ["boxer", "corgi"]),
        (["Müller", "Meier"], ["Möller", "Meier"]),
        (["10.0.1.2", "10.0.3.4"], ["10.1.0.7", "10.0.3.4"]),
    ],
)
def test_other_values_are_no_spelling(first, second, rng):
    a, b = beside_noise(rng, rng.choice(first, 99), rng.choice(second, 99))
    assert two_sample_test(a, b, n_resamples=19, random_state=0).notes == ()


def test_new_category_is_no_spelling(rng):
    a, b = beside_noise(
        rng, rng.choice(["A+", "B+"], 99), rng.choice(["A+", "A-", "B+"], 99)
    )
    assert two_sample_test(a, b, random_state=0).notes == ()


def test_wholly_empty_rows_are_counted(rng):
    a, b = beside_noise(rng, *rng.choice(["u", "v"], (2, 200)))
    told(a, b.reindex(range(225)), "wholly empty: 25 in b")
    with pytest.warns(DataWarning, match="wholly empty: 25 in X"):
        MinimumRiskSelector(1).fit(b.reindex(range(225)), np.arange(225) % 2)


def test_column_that_one_table_leaves_empty(rng):
    told(*beside_noise(rng, rng.random(30), [None] * 30), "'it' is wholly empty in b")


def test_one_stray_spelling_is_told(rng):
    a, b = beside_noise(rng, *rng.choice(["New York", "Paris"], (2, 50)))
    b.loc[7, "it"] = "New\xa0York"
    message = r"a has 'New York' where b has text of the form 'Xxx\\xa0Xxxx'"
    with pytest.warns(DataWarning, match=message):
        result = two_sample_test(a, b, n_resamples=19, random_state=0)
    assert "spelled" in result.notes[0]
    assert "spelled" not in str(result)  # one row changes no conclusion


def test_rows_that_are_empty_by_chance_are_not(rng):
    a, b = np.where(rng.random((2, 900, 2)) < 0.3, np.nan, rng.normal(size=(2, 900, 2)))
    assert two_sample_test(a, b, n_resamples=19).notes == ()


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: (np.arange(1000), np.arange(200)),
        lambda rng: (rng.permutation(300), 5000 + rng.permutation(300)),
        lambda rng: [
            start + rng.choice(10**6, 300, replace=False) for start in (0, 10**6)
        ],
        lambda rng: [
            pd.date_range(day, periods=90).astype(str) for day in ("2024-01", "2024-04")
        ],
    ],
)
def test_ids_and_timestamps(make, rng):
    a, b = beside_noise(rng, *make(rng))
    told(a, b, "'it' looks like an ID or a timestamp.* drop it")
    with pytest.warns(DataWarning, match="'it' looks like an ID"):
        MinimumRiskSelector(1).fit(
            pd.concat([a, b]), np.repeat([0, 1], [len(a), len(b)])
        )


def test_whole_measurements_that_moved_are_no_id(rng):
    incomes = rng.lognormal(12, 0.5, (2, 300)).round() * [[1], [100]]
    assert two_sample_test(*beside_noise(rng, *incomes), random_state=0).notes == ()


def test_samples_that_share_their_rows(shrunk, rng):
    a = pd.DataFrame(rng.normal(size=(900, 2)))
    told(a[:40], a[:40].sample(frac=1, random_state=0), "a and b hold the same rows")
    told(a[:50], a[20:70], "partly hold the same rows, about 60%")
    with pytest.warns(DataWarning, match="hold the same rows"):  # beyond the pilot
        two_sample_test(a[:400], a[:400], n_resamples=99, random_state=0)


def test_notes_reach_the_estimator_and_several_samples(rng):
    samples = beside_noise(
        rng, *([f"${k}.{i}" for i in rng.permutation(30)] for k in "123")
    )
    with pytest.warns(DataWarning):
        several = k_sample_test(*samples, random_state=0)
        test = TwoSampleTest(design=None).fit(pd.concat(samples), np.arange(90) % 2)
    assert several.notes == test.notes_ == test.result_.notes
    assert len(several.notes) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["iris", "wine", "diabetes", "digits", "breast_cancer"]
)
def test_clean_tables_get_no_note(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
    for marked in X.index % 2 == 0, y > y.mean():
        assert two_sample_test(X[marked], X[~marked], n_resamples=19).notes == ()
        found = ks.two_sample_test(X[marked], X[~marked], n_resamples=19).design
        assert not (found["set_aside"] or found["groups"])
        MinimumRiskSelector(2).fit(X, marked)
    assert ks.two_sample_test(X[marked], X[~marked], n_resamples=199).reject


def test_running_id_in_text_may_have_a_space(rng):
    ids = ([f"row {start + i}" for i in rng.permutation(80)] for start in (0, 80))
    with pytest.warns(DataWarning, match="'it' looks like an ID"):
        assert two_sample_test(*beside_noise(rng, *ids), random_state=0).reject


def test_clock_rises_through_windows_and_leaves_its_past_behind(rng):
    windows, noise = np.arange(12)[:, None], rng.random((12, 50))
    assert moves_on(list(windows + noise))
    assert not moves_on(list(windows / 20 + noise))
    assert not moves_on(list(9 * (windows > 5) + noise))


def test_close_predictor_of_a_target_is_no_clock(rng):
    X = rng.normal(size=(400, 3))
    selector = MinimumRiskSelector(1).fit(X, X[:, 1] + 0.01 * rng.normal(size=400))
    assert selector.get_support(indices=True).tolist() == [1]
    X[:, 0] += 9 * (np.arange(400) // 100)
    samples = np.split(X, 4)
    assert k_sample_test(*samples, n_resamples=199, random_state=0).notes == ()
