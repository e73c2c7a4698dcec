"""Which change moves the model, and by how much."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.linear_model import LinearRegression

from sklearn_kscore import shift_impact

from .problems import draw, fitted


def test_small_harm_comes_before_a_large_idle_drift():
    rng = np.random.default_rng(0)
    (X, y), (X_new, _) = draw(rng, 2000), draw(rng, 2000)
    X_new["idle"] += 1
    X_new.loc[:199, "u"] = 0.25
    result = shift_impact(fitted(), X, y, X_new, random_state=0)
    assert [f.columns for f in result.findings] == [("u",), ("idle",)]
    # Half of the rows with the code would have had the other class.
    changed = float(result.findings[0].description.split("changes ")[1].split("%")[0])
    assert changed == pytest.approx(5, abs=2)
    assert "\nWhat does not: the change in idle." in str(result)
    assert result.feature_table["output_change"][1] == 0
    assert np.isnan(result.feature_table["output_change"][2])


def test_shift_changes_the_rows_that_cross_the_boundary():
    rng = np.random.default_rng(0)
    (X, y), (X_new, _) = draw(rng, 3000), draw(rng, 3000)
    result = shift_impact(fitted(), X, y, X_new.eval("u = u + 0.5"), random_state=0)
    changed = float(result.findings[0].description.split("changes ")[1].split("%")[0])
    assert changed / 100 == pytest.approx(norm.cdf(0.5) - 0.5, abs=0.03)


def named(frame):
    return lambda X: frame({f"x{j}": column for j, column in enumerate(X.T)})


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "kind",
    [np.asarray, sparse.csr_array, *map(named, (pd.DataFrame, pl.DataFrame, pa.table))],
)
def test_prediction_moves_by_slope_times_shift(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    X_new = X[::-1] + np.array([0.5, 1, 0])
    model = LinearRegression().fit(X, X @ [3, 0.5, 1])
    y = model.predict(X) + rng.normal(size=300)
    result = shift_impact(model, kind(X), y, kind(X_new), random_state=0)
    assert result.feature_table["output_change"][:2] == pytest.approx([1.5, 0.5])
    assert result.findings[0].columns == ("x0",)


def test_column_that_its_twin_explains_is_still_blamed():
    rng = np.random.default_rng(0)
    X, X_new = (
        rng.normal(m, 1, (500, 1)) + rng.normal(0, [0.01, 0.1], (500, 2))
        for m in (0, 0.4)
    )
    for j in 0, 1:
        model = LinearRegression().fit(X, X[:, j])
        result = shift_impact(
            model, X, X[:, j] + rng.normal(size=500), X_new, random_state=0
        )
        assert result.findings[0].columns == (f"x{j}",)


def test_shuffled_column_is_not_called_harmless():
    rng = np.random.default_rng(0)
    (X, y), (X_new, _) = draw(rng, 500), draw(rng, 500)
    X["idle"] = (3 * X["u"] + X["idle"]) / np.sqrt(10)
    result = shift_impact(fitted(), X, y, X_new, random_state=0)
    assert "What moves the predictions:\n  1. u and idle go together" in str(result)
    assert result.feature_table["output_change"][0] > 0.1
