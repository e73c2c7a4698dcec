"""Copying leads the verdict, and what would spoil its test is told."""

from itertools import combinations

import numpy as np
import pytest
from level import assert_exact
from simulated import people

from sklearn_kscore import closeness_test
from sklearn_kscore._closeness.copying import measure_copying
from sklearn_kscore._input.reading.tables import read_table
from sklearn_kscore.exceptions import DataWarning


def run(a, b, holdout, n_resamples=99):
    return closeness_test(
        a, b, holdout=holdout, n_resamples=n_resamples, random_state=0
    )


@pytest.fixture
def three(rng):
    return people(rng, 300), people(rng, 300), people(rng, 200)


def test_reused_rare_values_are_copying_and_only_their_column_is_named(rng, three):
    ids = rng.permutation(500)
    a, b, holdout = (
        table.assign(email=[f"user{ids[start + i]}@example.org" for i in table.index])
        for table, start in zip(three, (0, 0, 300), strict=True)
    )
    result = run(a, b, holdout)
    assert str(result).startswith(
        "Copying was found: b reuses rare values of a in 'email' (nearly all of its "
        "rows) (p = 0.01)."
    )
    assert "@" not in str(result) + str(result.to_dict())


@pytest.mark.parametrize("columns", [["height"], ["age", "income", "height"]])
def test_a_copy_is_found_although_columns_were_rescaled(three, columns):
    a, _, holdout = three
    result = run(a, a.assign(**{name: 100 * a[name] for name in columns}), holdout)
    assert str(result).startswith("Copying was found")
    assert result.copied_share > 0.7


def test_a_holdout_from_another_population_is_told(three):
    a, b, holdout = three
    with pytest.warns(
        DataWarning, match=r"holdout differs from a .*height.* at random"
    ):
        result = run(a, b, holdout.assign(height=holdout.height + 30))
    assert str(result).startswith("Copying cannot be judged")
    assert "holdout differs" in result.notes[0]


def test_a_holdout_that_was_trained_on_is_told(three):
    a, b, _ = three
    with pytest.warns(DataWarning, match="a and holdout partly hold the same rows"):
        run(a, b, a[:100])


@pytest.mark.filterwarnings("ignore:The samples a and b partly hold")
@pytest.mark.parametrize("is_large", [False, True])
def test_the_same_rows_are_told_but_not_a_shuffled_column(request, three, is_large):
    if is_large:
        request.getfixturevalue("shrunk")
    a = three[0]
    with pytest.warns(DataWarning, match="a and b hold the same rows"):
        result = closeness_test(a, a[::-1], random_state=0)
    assert str(result).startswith("The tables hold the same rows")
    assert "Too few" not in str(result)
    shuffled = a.assign(height=np.roll(a.height, 1))
    assert "same rows" not in str(closeness_test(a, shuffled, random_state=0))


@pytest.mark.parametrize(
    ("n_rows", "n_resamples", "cure"), [(40, 9, "n_resamples=19"), (2, 99, "more real")]
)
def test_an_alpha_out_of_reach_is_told(three, n_rows, n_resamples, cure):
    with pytest.warns(DataWarning, match=f"cannot reach alpha=0.05. Pass {cure}"):
        result = run(*(table[:n_rows] for table in three), n_resamples)
    assert str(result).startswith("Copying cannot be judged")


def test_the_pvalue_over_rows_and_reused_values_is_exact_over_all_splits(rng):
    real = np.c_[np.arange(8), np.arange(8) // 2, rng.normal(size=8)]
    made = np.c_[rng.integers(6, size=(6, 2)), rng.normal(size=6)]
    pvalues = [
        measure_copying(
            *map(read_table, (real[list(at)], made, np.delete(real, at, axis=0))),
            0.05,
            5000,
            np.random.default_rng(0),
        ).pvalue
        for at in combinations(range(8), 5)
    ]
    assert_exact(np.add(pvalues, 0.021))  # three standard errors of the random draws
