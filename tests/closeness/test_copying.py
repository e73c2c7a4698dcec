"""Rows that copy the real table."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from level import assert_exact
from simulated import people

from sklearn_kscore import closeness_test


@pytest.mark.filterwarnings("ignore:The samples a and b partly hold")
@pytest.mark.parametrize("has_duplicates", [False, True])
def test_copies_are_caught_and_fresh_rows_pass(rng, has_duplicates):
    a, fresh, holdout = (people(rng, n) for n in (3000, 2000, 1500))
    if has_duplicates:
        for table in a, fresh, holdout:
            table.loc[rng.random(len(table)) < 0.4, ["income", "height"]] = 0, 170
    result = closeness_test(a, fresh, holdout=holdout, n_resamples=199, random_state=0)
    assert result.copying_pvalue > 0.01
    assert result.copied_share < 0.02
    copies = a[:200].assign(height=lambda t: t.height + rng.normal(0, 0.01, 200))
    result = closeness_test(
        a,
        pd.concat([fresh[200:], copies]),
        holdout=holdout,
        n_resamples=199,
        random_state=0,
    )
    assert result.copying_pvalue == 0.005
    assert result.copied_share == pytest.approx(
        0.06 if has_duplicates else 0.1, abs=0.025
    )
    assert "copies or near copies" in str(result)


@pytest.mark.slow
def test_copying_pvalue_is_exact_over_all_splits(rng):
    real, made = rng.normal(size=(8, 2)), rng.normal(size=(6, 2))
    real[1] = real[0]
    pvalues = [
        closeness_test(
            real[list(chosen)],
            made,
            holdout=np.delete(real, chosen, axis=0),
            n_resamples=500,
            random_state=0,
        ).copying_pvalue
        for chosen in combinations(range(8), 5)
    ]
    assert_exact(np.add(pvalues, 0.07))  # three standard errors of the random draws
