import pickle
from fractions import Fraction
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

from sklearn_kscore.risks import Risk, get_risk

SMOOTH = ["ls", "log", "exp", "log-cos", "cosh", "sec", "poly-4", "poly-100"]
NAMES = [*SMOOTH, "poly-10000", "zero-one"]


def theorem_8(n):
    """Integrate -(eta (1 - eta))^n twice, in exact fractions. Return C and K2."""
    q = {n + k + 1: Fraction(-comb(n, k) * (-1) ** k, n + k + 1) for k in range(n + 1)}
    k1 = -sum(c * Fraction(1, 2) ** power for power, c in q.items())

    def unscaled(eta):
        return k1 * eta + sum(c * eta ** (p + 1) / (p + 1) for p, c in q.items())

    k2 = Fraction(1, 2) / unscaled(Fraction(1, 2))
    return (lambda eta: k2 * unscaled(eta)), k2


def test_the_oracle_has_the_known_constants():
    assert theorem_8(2)[1] == Fraction(960, 11)
    assert theorem_8(4)[1] == Fraction(322560, 193)


@pytest.mark.parametrize("n", [0, 1, 2, 4, 20, 64, 65, 200])
def test_poly_n_equals_theorem_8(n):
    exact = theorem_8(n)[0]
    grid = [Fraction(i, 16) for i in range(17)]
    got = get_risk(f"poly-{n}")([float(eta) for eta in grid])
    assert_allclose(got, [float(exact(eta)) for eta in grid], atol=1e-14)


def test_poly_10000_equals_the_integral_of_its_slope():
    def area(eta):
        slope = lambda t: 1 - 2 * stats.beta.cdf(t, 10_001, 10_001)  # noqa: E731
        return 0.45 + integrate.quad(slope, 0.45, eta)[0]

    grid = [0.46, 0.49, 0.498, 0.5, 0.51]
    expected = [area(eta) / (2 * area(0.5)) for eta in grid]
    assert_allclose(get_risk("poly-10000")(grid), expected, rtol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_risk_is_zero_at_the_ends_and_half_in_the_middle(name):
    assert_allclose(get_risk(name)([0, 0.5, 1]), [0, 0.5, 0], atol=1e-12)


@pytest.mark.parametrize("name", NAMES)
@given(p=st.floats(0, 1), q=st.floats(0, 1))
def test_risk_is_concave_symmetric_and_above_the_bayes_error(name, p, q):
    risk = get_risk(name)
    assert risk((p + q) / 2) >= (risk(p) + risk(q)) / 2 - 1e-8
    assert risk(p) == pytest.approx(risk(1 - p), abs=2e-8)
    assert risk(p) >= min(p, 1 - p) - 1e-12


@pytest.mark.parametrize("name", SMOOTH)
def test_derivative_matches_finite_differences(name):
    risk, eta = get_risk(name), np.linspace(0.02, 0.98, 25)
    expected = (risk(eta + 1e-6) - risk(eta - 1e-6)) / 2e-6
    assert_allclose(risk.derivative(eta), expected, atol=1e-6)


@pytest.mark.parametrize("name", SMOOTH[:-1])
def test_expected_loss_is_least_at_the_true_probability(name):
    risk, quoted = get_risk(name), np.linspace(0.01, 0.99, 99)
    expected = 0.3 * risk.loss(quoted) + 0.7 * risk.loss(1 - quoted)
    assert quoted[expected.argmin()] == pytest.approx(0.3)
    assert expected.min() == pytest.approx(risk(0.3))


def test_margin_losses_are_those_of_table_1():
    v = np.linspace(-5, 5, 21)
    assert_allclose(
        get_risk("exp").margin_loss(v, "half-logit"), np.exp(-v) / 2, rtol=1e-9
    )
    assert_allclose(
        get_risk("log").margin_loss(v, "logit"), np.log1p(np.exp(-v)) / np.log(4)
    )
    assert_allclose(get_risk("ls").margin_loss(v / 5, "linear"), (1 - v / 5) ** 2 / 2)
    # The hinge loss at the only margins that its link, the sign, gives.
    assert_allclose(get_risk("zero-one").margin_loss([-1, 0, 1], "linear"), [1, 0.5, 0])


@pytest.mark.parametrize(
    ("name", "at_0"), [("log", np.inf), ("exp", np.inf), ("ls", 2)]
)
def test_loss_at_certainty_is_the_limit(name, at_0):
    assert get_risk(name).loss([0, 1]).tolist() == pytest.approx([at_0, 0])


@pytest.mark.parametrize("name", ["poly--1", "poly-1.5", "brier", None, 4])
def test_unknown_risk_is_named_in_the_error(name):
    with pytest.raises(ValueError, match=f"got {name!r}"):
        get_risk(name)


def test_bad_probability_and_bad_link_are_refused():
    with pytest.raises(ValueError, match=r"got 1\.5"):
        get_risk("ls")([0.2, 1.5])
    with pytest.raises(ValueError, match="got 'probit'"):
        get_risk("ls").margin_loss(0, "probit")


def test_users_risk_on_the_wrong_scale_is_refused():
    class Gini(Risk):
        def __call__(self, eta):
            return eta * (1 - eta)

        def derivative(self, eta):
            return 1 - 2 * eta

    with pytest.raises(ValueError, match="Gini gives"):
        get_risk(Gini())


def test_risk_pickles():
    assert pickle.loads(pickle.dumps(get_risk("poly-7"))) == get_risk("poly-7")
