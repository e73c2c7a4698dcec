import numpy as np
import pytest

from sklearn_kscore import two_sample_test
from sklearn_kscore._input.reading.tables import read_table
from sklearn_kscore._witnesses.classifiers import Witnesses

CONTRAST = np.repeat([-1.0, 1.0], 100)


def scores(X, seed=0):
    return Witnesses(read_table(X)).trees(seed)(CONTRAST[:, None])[:, 0]


@pytest.mark.parametrize("seed", range(4))
def test_columns_with_a_few_values_do_not_hide_the_one_that_differs(rng, seed):
    # A tenth of the rows is held out, so some column is likely to lose both values.
    X = np.full((200, 100), np.nan)
    X[np.arange(99), np.arange(99)] = 1
    X[np.arange(1, 100), np.arange(99)] = 2
    X[:, 99] = CONTRAST + rng.uniform(-0.5, 0.5, 200)
    assert (np.sign(scores(X, seed)) == CONTRAST).mean() > 0.95


@pytest.mark.parametrize("value", [0.0, 5.0])
def test_a_column_of_one_value_separates_by_its_empty_cells(value):
    X = np.where(CONTRAST > 0, value, np.nan)
    assert (np.sign(scores(X)) == CONTRAST).all()


def test_a_rare_value_among_few_has_a_bin_of_its_own():
    X = np.tile([0.0, 1, 2, 3], 2000)
    X[-40:] = 1.5
    contrast = np.repeat([-1.0, 1.0], 4000)
    found = Witnesses(read_table(X)).trees(0)(contrast[:, None])[:, 0]
    assert found[X == 1.5].min() > found[X != 1.5].max()


def test_effect_size_is_the_total_variation_of_an_interaction_of_four(rng):
    a, b = rng.normal(size=(2, 1000, 4))
    b[:, 3] = np.copysign(b[:, 3], b[:, :3].prod(axis=1))
    result = two_sample_test(a, b, n_resamples=99, random_state=0)
    assert result.effect_size == pytest.approx(0.5, abs=0.08)
