"""Thirteen ways for two samples to differ, and one way not to.

Each function takes a numpy Generator and returns two arrays of ROWS rows.
Repetition i uses np.random.default_rng(i).
"""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits

ROWS = 150
_DIGITS = load_digits()
_CANCER = load_breast_cancer().data


def _correlate(z, rho):
    z[:, 1] = rho * z[:, 0] + np.sqrt(1 - rho**2) * z[:, 1]
    return z


def dense_shift(rng):
    return rng.normal(0, 1, (ROWS, 25)), rng.normal(0.11, 1, (ROWS, 25))


def scale(rng):
    return rng.normal(0, 1, (ROWS, 25)), rng.normal(0, 1.06, (ROWS, 25))


def blobs(rng):
    def draw(rho):
        return _correlate(rng.normal(size=(ROWS, 2)), rho) + 8 * rng.integers(
            3, size=(ROWS, 2)
        )

    return draw(0), draw(0.85)


def hidden_correlation(rng):
    def draw(sign):
        mode = rng.integers(2, size=ROWS)
        rho = sign * np.where(mode, 0.8, -0.8)
        return _correlate(rng.normal(size=(ROWS, 10)), rho) + mode[:, None]

    return draw(1), draw(-1)


def sparse_shift(rng):
    shifted = rng.normal(size=(ROWS, 100))
    shifted[:, 0] += 0.55
    return rng.normal(size=(ROWS, 100)), shifted


def ripple(rng):
    u = rng.random(4 * ROWS)
    keep = rng.random(4 * ROWS) < (1 + 0.55 * np.sin(10 * np.pi * u)) / 2
    return rng.random((ROWS, 1)), u[keep][:ROWS, None]


def one_wide_mode(rng):
    centres = 20 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])

    def draw(width):
        mode = rng.integers(4, size=ROWS)
        return (
            centres[mode]
            + rng.normal(size=(ROWS, 2)) * np.where(mode == 0, width, 1)[:, None]
        )

    return draw(1), draw(2)


def heavy_tails(rng):
    return rng.normal(size=(ROWS, 10)), rng.standard_t(4, (ROWS, 10)) / np.sqrt(2)


def quiet_direction(rng):
    loadings = rng.normal(size=(3, 20))
    direction = rng.normal(size=20)
    direction /= np.linalg.norm(direction)

    def draw(shift):
        signal = rng.normal(size=(ROWS, 3)) @ loadings
        return signal + 0.3 * rng.normal(size=(ROWS, 20)) + shift * direction

    return draw(0), draw(0.2)


def missing_digit(rng):
    order = rng.permutation(len(_DIGITS.data))
    rest = order[ROWS:]
    return _DIGITS.data[order[:ROWS]], _DIGITS.data[
        rest[_DIGITS.target[rest] != 8][:ROWS]
    ]


def small_units(rng):
    rows = _CANCER[rng.permutation(len(_CANCER))]
    rows[ROWS:, 4] += 0.5 * _CANCER[:, 4].std()
    return rows[:ROWS], rows[ROWS : 2 * ROWS]


def contamination(rng):
    dirty = rng.normal(size=(ROWS, 10))
    dirty[:8] *= 2.2
    return rng.normal(size=(ROWS, 10)), dirty


def common_factor(rng):
    plain = rng.normal(size=(ROWS, 10))
    factor = np.sqrt(0.17) * rng.normal(size=(ROWS, 1))
    return plain, np.sqrt(0.83) * rng.normal(size=(ROWS, 10)) + factor


def null(rng):
    return rng.normal(size=(ROWS, 10)), rng.normal(size=(ROWS, 10))


ALTERNATIVES = [
    dense_shift, scale, blobs, hidden_correlation, sparse_shift, ripple, one_wide_mode,
    heavy_tails, quiet_direction, missing_digit, small_units, contamination,
    common_factor,
]  # fmt: skip
