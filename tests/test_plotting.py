import io
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from sklearn_kscore import (
    DensityLevelSet,
    KernelDivergence,
    KernelProjection,
    MinimumRiskSelector,
    TwoSampleTest,
    k_sample_test,
    plotting,
    two_sample_test,
)

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("error")
# Invalid as mathtext, so drawing fails if it is parsed.
AWKWARD = r"_$\nope{$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def data(rng):
    y = np.array([AWKWARD, "later"] * 60)
    X = pd.DataFrame({"calm": rng.normal(size=120), AWKWARD: rng.normal(size=120)})
    X.loc[y == "later", AWKWARD] += 2
    return X, y


@pytest.fixture
def test(data):
    return TwoSampleTest(n_resamples=99, random_state=0).fit(*data)


def render(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)


def texts(items):
    return [item.get_text() for item in items]


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


def test_null_display_counts_every_labeling_and_marks_the_observed(rng):
    test = TwoSampleTest(n_resamples=99, random_state=0).fit(
        rng.normal(size=(40, 2)), [0, 1] * 20
    )
    ax = plt.subplots()[1]
    display = plotting.NullDistributionDisplay.from_estimator(test, ax=ax)
    assert (display.ax_, display.figure_) == (ax, ax.figure)
    assert sum(bar.get_height() for bar in ax.patches) == 99
    assert ax.lines[0].get_xdata()[0] == test.statistic_


def test_member_display_shows_every_member(test):
    ax = plotting.MemberDisplay.from_estimator(test).ax_
    shown = dict(
        zip(texts(ax.get_yticklabels()), 10 ** -np.array(widths(ax)), strict=True)
    )
    assert shown == pytest.approx(test.member_pvalues_)


def test_feature_display_puts_the_moved_column_first(test):
    display = plotting.FeatureDisplay.from_estimator(test, max_features=5)
    assert texts(display.ax_.get_yticklabels()) == [AWKWARD, "calm"]
    assert_allclose(widths(display.ax_), test.feature_scores_[::-1])
    render(display.figure_)


@pytest.mark.parametrize("estimator", [KernelProjection(), KernelDivergence()])
def test_projection_display_splits_the_projection_by_class(estimator, data):
    X, y = data
    display = plotting.ProjectionDisplay.from_estimator(estimator.fit(X, y), X, y)
    assert_allclose(
        display.projections["later"],
        KernelProjection(cv=None).fit_transform(X, y)[1::2, 0],
    )
    assert texts(display.ax_.get_legend().get_texts()) == [AWKWARD, "later"]
    render(display.figure_)


def test_projection_display_of_a_test_shows_held_out_scores(test):
    display = plotting.ProjectionDisplay.from_estimator(test)
    assert_allclose(display.projections["later"], test.sample_scores_[1::2])


def test_ranking_display(data):
    selector = MinimumRiskSelector(k=1).fit(*data)
    display = plotting.RankingDisplay.from_estimator(selector)
    assert_allclose(widths(display.ax_), selector.scores_[::-1])
    assert display.selected.tolist() == [True, False]
    render(display.figure_)


def test_risk_curves():
    eta, values = (
        plotting.RiskCurveDisplay.from_estimator(KernelDivergence(risk="ls"))
        .ax_.lines[0]
        .get_data()
    )
    assert_allclose(values, 2 * eta * (1 - eta), atol=1e-15)
    assert len(plotting.RiskCurveDisplay.from_risks().ax_.lines) == 9


def test_level_set_display(data):
    X = data[0]
    detector = DensityLevelSet().fit(X)
    display = plotting.LevelSetDisplay.from_estimator(detector, X, grid_resolution=20)
    assert len(display.ax_.collections[-1].get_offsets()) == np.sum(
        detector.predict(X) == -1
    )
    assert display.ax_.get_ylabel() == AWKWARD
    render(display.figure_)
    with pytest.raises(ValueError, match="2 columns; got 1"):
        plotting.LevelSetDisplay.from_estimator(detector.fit(X[["calm"]]), X[["calm"]])


@pytest.mark.usefixtures("few_trees")
def test_overview_draws_every_kind_of_result(test, rng):
    flat = two_sample_test(np.ones(9), np.ones(9))
    kernel = TwoSampleTest(KernelDivergence(kernel="precomputed")).fit(
        np.eye(12), [0, 1] * 6
    )
    for result, n_axes in (
        (test.result_, 2 + len(test.findings_)),
        (flat, 4),
        (kernel.result_, 3),
        (k_sample_test(*rng.normal(size=(3, 9))), 3),
    ):
        figure = result.plot()
        render(figure)
        assert sum(ax.get_visible() for ax in figure.axes) == n_axes


def test_wrong_or_unfitted_estimator_is_refused():
    with pytest.raises(TypeError, match="TwoSampleTest; got KernelDivergence"):
        plotting.MemberDisplay.from_estimator(KernelDivergence())
    with pytest.raises(NotFittedError):
        plotting.MemberDisplay.from_estimator(TwoSampleTest())


def test_missing_matplotlib_gives_the_install_command(test, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        test.result_.plot()


def test_names_stay_text_on_shared_axes(data, test):
    figure, axes = plt.subplots(2, 2, sharex=True, sharey=True)
    plotting.FeatureDisplay.from_estimator(test, ax=axes[0, 1])
    render(figure)
    assert AWKWARD in texts(axes[1, 0].get_yticklabels())
