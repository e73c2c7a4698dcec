"""A new member and a new resampler, each defined here and nowhere else."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_kscore import TwoSampleTest
from sklearn_kscore._core.permutation.sums import Labelings
from sklearn_kscore._design.resampling import Resampler
from sklearn_kscore._features.maps import Encoded
from sklearn_kscore._sources.samples import Samples
from sklearn_kscore._two_sample.answers import two_sample_result
from sklearn_kscore._two_sample.engine import run
from sklearn_kscore._two_sample.options import read_options
from sklearn_kscore._two_sample.plan import Planner
from sklearn_kscore._two_sample.statistics.panel import MEMBERS, Member
from sklearn_kscore._two_sample.statistics.workspace import pooled_squares
from sklearn_kscore._witnesses.linear import by_gaps


class Parity:
    """Whether a row's whole numbers add up to an odd one."""

    def fit(self, pilot):
        self.encoded = pilot.fitted(Encoded)

    def transform(self, rows):
        return rows[self.encoded].sum(axis=1, keepdims=True) % 2


def parity(space):
    witness = by_gaps(space.pilot, Parity, complexity=0, few=False)
    return pooled_squares(space, space.totals(Parity), witnesses=[witness])


class Rotations(Resampler):
    """Turn the labels round the units, one step at a time."""

    def n_draws(self, n_resamples):
        return len(self.design.labels)

    def batches(self, n_resamples, rng, size):
        labels = self.design.labels
        turned = np.column_stack([np.roll(labels, k) for k in range(len(labels))])
        for start in range(0, len(labels), size):
            yield Labelings(self.design, turned[:, start : start + size])


def answer(a, b, **parts):
    options = read_options(**TwoSampleTest(random_state=0).get_params())
    samples = Samples.from_tables([a, b], None, None, 0)
    plan = Planner(samples, options, with_columns=True, **parts).plan()
    outcome = run(plan, options)
    predictor = plan.fit_predictor(outcome.surprisals, options.rng)
    return two_sample_result(options, plan, outcome, []), plan, predictor


@pytest.mark.parametrize("n_rows", [50, 600])
def test_toy_member_in_front_works_on_rows_and_on_bins(n_rows, shrunk, rng):
    a, b = rng.integers(1000, size=(2, n_rows, 4))
    a[:, 0] += a.sum(axis=1) % 2
    b[:, 0] += 1 - b.sum(axis=1) % 2
    result, _, predictor = answer(a, b, members=[Member("odd", 1, parity), *MEMBERS])
    assert result.pvalue == result.member_pvalues["odd"] == 0.001
    assert result.effect_size > 0.95
    assert np.array_equal(result.sample_scores > 0, np.arange(2 * n_rows) >= n_rows)
    assert predictor.predict(a).shape == (n_rows,)


def test_toy_resampler_gives_the_statistic_under_its_own_labelings(rng):
    a, b = rng.integers(1000, size=(20, 2)), rng.integers(1000, size=(30, 2))
    result, plan, _ = answer(
        a, b, members=[Member("odd", 1, parity)], resample=Rotations
    )
    odd, labels = plan.layout.pilot.values.sum(axis=1) % 2, plan.layout.design.labels
    # A squared z-score under permutations is (n - 1) times the squared correlation.
    expected = [49 * np.corrcoef(odd, np.roll(labels, k))[0, 1] ** 2 for k in range(50)]
    assert_allclose(
        np.r_[result.statistic, result.null_distribution], expected, atol=1e-8
    )
    assert_allclose(50 * result.feature_pvalues, np.round(50 * result.feature_pvalues))
