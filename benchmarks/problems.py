"""Ways for two samples to differ, and ways not to. Each takes a NumPy generator.

The effects are sized so that a good test has middling power.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits

_DIGITS = load_digits()
_CANCER = load_breast_cancer()


def _normals(rng, d, n=150, m=None):
    return rng.normal(size=(n, d)), rng.normal(size=(m or n, d))


def _digits(rng, n=150):
    rows = _DIGITS.data[rng.permutation(len(_DIGITS.data))]
    return rows[:n], rows[n : 2 * n]


def shift_1d(rng):
    a, b = _normals(rng, 1, 100)
    return a, b + 0.35


def scale_1d(rng):
    a, b = _normals(rng, 1, 100)
    return a, b * 1.35


def five_of_fifty_shift(rng):
    a, b = _normals(rng, 50, 100)
    b[:, :5] += 0.3
    return a, b


def one_wider_column(rng):
    a, b = _normals(rng, 30)
    b[:, 0] *= 1.38
    return a, b


def lognormal_shift(rng):
    a, b = _normals(rng, 15, 100)
    return np.exp(1.5 * a), np.exp(1.5 * (b + 0.14))


def cauchy_shift(rng):
    return rng.standard_cauchy((100, 10)), rng.standard_cauchy((100, 10)) + 0.3


def one_correlation(rng):
    a, b = _normals(rng, 20)
    b[:, 1] = 0.5 * b[:, 0] + np.sqrt(0.75) * b[:, 1]
    return a, b


def autocorrelation(rng):
    def draw(rho):
        lags = np.abs(np.subtract.outer(np.arange(20), np.arange(20)))
        return rng.normal(size=(150, 20)) @ np.linalg.cholesky(rho**lags).T

    return draw(0.4), draw(0.56)


def rotation(rng):
    a, b = (x * np.geomspace(3, 0.3, 8) for x in _normals(rng, 8))
    turn = np.eye(8)
    turn[np.ix_([1, 6], [1, 6])] = [[0.995, 0.1], [-0.1, 0.995]]
    basis = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    return a @ basis, b @ turn @ basis


def new_cluster(rng):
    a, b = _normals(rng, 10, 200)
    b[:14] = rng.normal(size=10) + 0.3 * b[:14]
    return a, b


def mixture_weights(rng):
    centres = 3 * rng.normal(size=(6, 8))
    a, b = _normals(rng, 8)
    weights = np.array([1.8, 1, 1, 1, 0.8, 0.4]) / 6
    return a + centres[rng.choice(6, 150)], b + centres[rng.choice(6, 150, p=weights)]


def skew(rng):
    return rng.normal(size=(150, 5)), (rng.gamma(2.5, size=(150, 5)) - 2.5) / 2.5**0.5


def one_bimodal_column(rng):
    a, b = _normals(rng, 10)
    b[:, 0] = 0.92 * rng.choice([-1, 1], 150) + 0.39 * b[:, 0]
    return a, b


def default_value(rng):
    a, b = _normals(rng, 8, 200)
    b[rng.random(200) < 0.14, 0] = 0.3
    return a, b


def binary_shares(rng):
    share = rng.uniform(0.05, 0.5, 40)
    moved = share + 0.12 * (np.arange(40) < 6)
    return 1.0 * (rng.random((150, 40)) < share), 1.0 * (rng.random((150, 40)) < moved)


def overdispersion(rng):
    rates = rng.gamma(9, 2 / 9, (150, 12))
    return 1.0 * rng.poisson(2, (150, 12)), 1.0 * rng.poisson(rates)


def thicker_ring(rng):
    def draw(noise):
        angle = rng.uniform(0, 2 * np.pi, 150)
        return np.c_[np.cos(angle), np.sin(angle)] + noise * rng.normal(size=(150, 2))

    return draw(0.07), draw(0.12)


def checkerboard(rng):
    u = rng.random((1000, 3))
    black = np.floor(4 * u[:, :2]).sum(axis=1) % 2 == 0
    return rng.random((200, 3)), u[black | (rng.random(1000) < 0.25)][:200]


def curved_dependence(rng):
    a, b = _normals(rng, 6)
    a[:, 1] = 0.7 * (rng.normal(size=150) ** 2 - 1) + 0.6 * a[:, 1]
    b[:, 1] = 0.7 * (b[:, 0] ** 2 - 1) + 0.6 * b[:, 1]
    return a, b


def laplace(rng):
    return rng.normal(size=(150, 4)), rng.laplace(size=(150, 4)) / np.sqrt(2)


def few_wild_rows(rng):
    a, b = _normals(rng, 5, 300)
    b[:12] *= 4
    return a, b


def noisy_digits(rng):
    a, b = _digits(rng)
    return a, np.clip(b + np.round(1.6 * rng.normal(size=b.shape)) * (b > 0), 0, 16)


def more_odd_digits(rng):
    order = rng.permutation(len(_DIGITS.data))
    rest = order[150:]
    keep = (_DIGITS.target[rest] % 2 == 1) | (rng.random(len(rest)) < 0.4)
    return _DIGITS.data[order[:150]], _DIGITS.data[rest[keep][:150]]


def more_malignant(rng):
    order = rng.permutation(len(_CANCER.data))
    rest = order[100:]
    keep = (_CANCER.target[rest] == 0) | (rng.random(len(rest)) < 0.4)
    return _CANCER.data[order[:100]], _CANCER.data[rest[keep][:100]]


def broken_link(rng):
    rows = _CANCER.data[rng.permutation(len(_CANCER.data))[:300]]
    rows[150:210, 2] = rng.permutation(rows[150:210, 2])
    return rows[:150], rows[150:]


def wide_and_short(rng):
    loadings = 0.4 * rng.normal(size=(4, 1000))
    a, b = (x + rng.normal(size=(20, 4)) @ loadings for x in _normals(rng, 1000, 20))
    b[:, :100] += 0.42
    return a, b


def embeddings(rng):
    topics = rng.normal(size=(12, 128))

    def draw(n_topics):
        x = topics[rng.integers(n_topics, size=100)] + 1.5 * rng.normal(size=(100, 128))
        return x / np.linalg.norm(x, axis=1, keepdims=True)

    return draw(11), draw(12)


def lopsided_shift(rng):
    a, b = _normals(rng, 10, 300, 30)
    return a, b + 0.23


def lopsided_narrower(rng):
    a, b = _normals(rng, 10, 300, 30)
    return a, b * 0.88


def null(rng):
    return _normals(rng, 10)


ALTERNATIVES = [
    shift_1d, scale_1d, five_of_fifty_shift, one_wider_column, lognormal_shift,
    cauchy_shift, one_correlation, autocorrelation, rotation, new_cluster,
    mixture_weights, skew, one_bimodal_column, default_value, binary_shares,
    overdispersion, thicker_ring, checkerboard, curved_dependence, laplace,
    few_wild_rows, noisy_digits, more_odd_digits, more_malignant, broken_link,
    wide_and_short, embeddings, lopsided_shift, lopsided_narrower,
]  # fmt: skip
