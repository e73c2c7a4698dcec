"""The Matérn kernel, on rows that are already divided by their length scales."""

import numpy as np

from .._typing import Floats

# Beyond this distance the kernel is below 1e-11. Smaller values are slow to multiply.
_FARTHEST = 30
# The Matérn 1/2 term has a cusp at distance 0, where its slope by r² is infinite. So
# the slope is taken at this distance or more, which is a rule of thumb.
_CUSP = 0.03


def distances(X: Floats, Y: Floats) -> Floats:
    """Return the Euclidean distances between centred rows, in their own precision."""
    ones = np.ones((max(len(X), len(Y)), 1), X.dtype)
    x_squares, y_squares = (np.einsum("ij,ij->i", Z, Z)[:, None] for Z in (X, Y))
    # Two more columns let one product add the squares as well.
    squares: Floats = (
        np.hstack([X, x_squares, ones[: len(X)]])
        @ np.hstack([-2 * Y, ones[: len(Y)], y_squares]).T
    )
    np.clip(squares, 0, _FARTHEST**2, out=squares)
    return np.sqrt(squares, out=squares)


def matern(X: Floats, Y: Floats, roughness: float) -> Floats:
    """Return (1 + r) exp(-r) + roughness exp(-r): Matérn 3/2 plus some Matérn 1/2."""
    r = distances(X, Y)
    decay = np.negative(r)
    r += 1 + roughness
    r *= np.exp(decay, out=decay)
    return r


def matern_terms(
    X: Floats, Y: Floats, roughness: float
) -> tuple[Floats, Floats, Floats]:
    """Return the kernel, exp(-r), and the slope: -2 times its derivative by r²."""
    r = distances(X, Y)
    decay = np.negative(r)
    np.exp(decay, out=decay)
    slope = np.maximum(r, _CUSP)
    np.divide(roughness, slope, out=slope)
    slope += 1
    slope *= decay
    r += 1 + roughness
    r *= decay
    return r, decay, slope
