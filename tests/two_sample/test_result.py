"""The result as text, HTML, JSON and a pickle."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest

from sklearn_kscore import (
    k_sample_test,
    two_sample_test,
)
from sklearn_kscore._format import format_pvalue


@pytest.fixture
def found(rng):
    a, b = (
        pd.DataFrame(rng.normal(size=(150, 2)), columns=["calm", "<b>x&y</b>"])
        for _ in range(2)
    )
    return two_sample_test(a, b + np.array([0, 2]), n_resamples=99, random_state=0)


def test_print_gives_verdict_effect_and_columns(found):
    text = str(found)
    assert text.startswith(
        "The samples differ: p = 0.01, the smallest that 99 resamples allow."
    )
    assert f"Effect size: {found.effect_size:.2f}" in text
    assert "What changed:\n  1. <b>x&y</b> is higher in b: median " in text


def test_print_claims_nothing_when_nothing_is_found(rng):
    a = rng.normal(size=(50, 3))
    text = str(two_sample_test(a, a + 1e-6))
    assert text.startswith("No difference was found")
    assert "may exist" in text
    assert not re.search("same|identical|Columns|smallest", text)


def test_printed_pvalue_stays_on_its_side_of_alpha():
    assert format_pvalue(0.0504, 0.05) == "0.0504"
    assert format_pvalue(0.4321, 0.05) == "0.43"


def test_html_keeps_column_names_as_text(found):
    html = found._repr_html_()
    assert "&lt;b&gt;x&amp;y&lt;/b&gt;" in html
    assert "<b>" not in html


def test_results_go_through_json_and_pickle(found, rng):
    several = k_sample_test(*rng.normal(size=(3, 20)), n_resamples=99)
    for result in found, several:
        plain = json.loads(json.dumps(result.to_dict(full=True), allow_nan=False))
        assert plain["pvalue"] == result.pvalue
        assert plain["null_distribution"] == result.null_distribution.tolist()
        copy = pickle.loads(pickle.dumps(result))
        assert (str(copy), copy.to_dict(full=True)) == (str(result), plain)
    assert list(several.to_dict()["pair_pvalues"]) == ["0-1", "0-2", "1-2"]
