import numpy as np
import pytest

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
