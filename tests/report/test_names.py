"""The samples' own names, in place of a and b."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest

from sklearn_kscore import TwoSampleTest, closeness_test, two_sample_test

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def tables(rng):
    a, b = (pd.DataFrame(x, columns=list("uvw")) for x in rng.normal(size=(2, 80, 3)))
    return a, b.assign(u=b.u + 2, w=np.nan)


@pytest.mark.parametrize(
    "names", [("last week", "today"), [2023, 2024], (dt.date(2025, 1, 1), "now")]
)
def test_names_change_the_words_and_nothing_else(names, tables):
    plain = two_sample_test(*tables, n_resamples=99, random_state=0)
    named = two_sample_test(*tables, names=names, n_resamples=99, random_state=0)
    assert plain.findings and plain.notes
    spoken = dict(zip("ab", map(str, names), strict=True))
    expected = re.sub(
        r"(?<=of |in )[ab]\b(?! (?:scale|low))", lambda m: spoken[m[0]], str(plain)
    )
    assert str(named) == expected


@pytest.mark.usefixtures("few_trees")
def test_closeness_names_its_tables_and_has_their_columns(rng):
    real, held = rng.normal(size=(2, 60, 2))
    options = {"names": ("real", "made"), "n_resamples": 99, "random_state": 0}
    result = closeness_test(real, real[::-1], holdout=held + 3, **options)
    for words in "made is a copy of real", "real and made hold", "differs from real":
        assert words in str(result) and words in result.to_html()
    assert not re.search(r"\b(b|a's)\b", str(result))
    assert list(result.feature_table)[-3:] == [
        "standardized_difference",
        "psi",
        "score",
    ]
    assert result.feature_table["value_b"] == pytest.approx(real.mean(axis=0))
    with pytest.raises(ValueError, match="leave 'holdout' to the holdout"):
        closeness_test(real, real, holdout=held, names=("real", "holdout"))


def test_errors_name_the_samples(tables):
    with pytest.raises(ValueError, match="only old has 'w'"):
        two_sample_test(tables[0], tables[1][["u", "v"]], names=("old", "new"))


def test_estimator_calls_a_numbered_class_so_in_findings_and_notes(tables):
    y = np.repeat([0, 1], 80)
    test = TwoSampleTest(n_resamples=99, random_state=0).fit(pd.concat(tables), y)
    assert all("class 1" in text for text in (str(test.findings_[0]), test.notes_[0]))


@pytest.mark.parametrize(
    "names",
    ["ab", ["x"], "x y z".split(), ("x", "x"), ("x", " "), {"x", "y"}, (None, 1)],
)
def test_bad_names_are_refused(names):
    with pytest.raises(ValueError, match="names must be two different names"):
        two_sample_test([1, 2, 3], [4, 5, 6], names=names)
