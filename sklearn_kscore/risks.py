"""Minimum conditional risks, and the proper losses that follow from them.

A risk is a concave symmetric function C on [0, 1] with C(0) = C(1) = 0 and
C(1/2) = 1/2. Its mean over the posterior probability bounds the Bayes error
from above. Every ``risk`` parameter takes a name or a :class:`Risk`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, entr, expit

from ._storage import stored
from ._typing import Floats

__all__ = ["Risk", "get_risk"]

# A polynomial of a higher degree is computed from the incomplete beta function.
_LONGEST_SERIES = 64
# These make C(1/2) = 1/2 for the log-cos, cosh and sec risks.
_COS, _COSH, _SEC = 2.5853914387467967, 2 * np.arccosh(1.5), 2 * np.arccos(2 / 3)


class Risk(ABC):
    """Base class of risks. A subclass defines ``__call__`` and ``derivative``.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_kscore.risks import Risk
    >>> class Sine(Risk):
    ...     def __call__(self, eta):
    ...         return np.sin(np.pi * np.asarray(eta)) / 2
    ...     def derivative(self, eta):
    ...         return np.pi * np.cos(np.pi * np.asarray(eta)) / 2
    >>> Sine().loss([0.5, 1.0]).round(3)
    array([0.5, 0. ])
    """

    @abstractmethod
    def __call__(self, eta: ArrayLike) -> Floats:
        """Return C(eta), elementwise.

        Parameters
        ----------
        eta : array-like
            Probabilities, of any shape.

        Returns
        -------
        ndarray
            The risks, with the shape of `eta`.
        """

    @abstractmethod
    def derivative(self, eta: ArrayLike) -> Floats:
        """Return C'(eta), elementwise. It may be infinite at 0 and 1.

        Parameters
        ----------
        eta : array-like
            Probabilities, of any shape.

        Returns
        -------
        ndarray
            The slopes, with the shape of `eta`.
        """

    def loss(self, eta: ArrayLike) -> Floats:
        """Return the loss of giving probability `eta` to what then happened.

        It is C + (1 - eta) C', and its limit at 0 and 1. Lower is better.

        Parameters
        ----------
        eta : array-like
            Probabilities, of any shape.

        Returns
        -------
        ndarray
            The losses, with the shape of `eta`.
        """
        p = _probabilities(eta)
        with np.errstate(divide="ignore", invalid="ignore"):
            loss = self(p) + (1 - p) * self.derivative(p)
        # At 1 the product may be 0 * inf, and near 1 the sum may round below 0.
        return np.where(p == 1, 0.0, np.maximum(loss, 0.0))[()]

    def margin_loss(self, v: ArrayLike, link: str = "logit") -> Floats:
        """Return the loss at the probability that the margin `v` stands for.

        Parameters
        ----------
        v : array-like
            Margins: the prediction times the label, -1 or 1.
        link : {"logit", "half-logit", "linear"}, default="logit"
            How a probability maps to a margin: its log odds, half of that, or
            2 eta - 1. The linear link clips margins to [-1, 1].

        Returns
        -------
        ndarray
            The losses, with the shape of `v`.
        """
        margin = np.asarray(v, dtype=np.float64)
        if link == "logit":
            return self.loss(expit(margin))
        if link == "half-logit":
            return self.loss(expit(2 * margin))
        if link == "linear":
            return self.loss(np.clip((margin + 1) / 2, 0, 1))
        raise ValueError(
            f"link must be 'logit', 'half-logit' or 'linear'; got {link!r}."
        )


def _probabilities(eta: ArrayLike) -> Floats:
    p = np.asarray(eta, dtype=np.float64)
    if p.size and not (p.min() >= 0 and p.max() <= 1):
        bad = p[~((p >= 0) & (p <= 1))].flat[0]
        raise ValueError(f"eta must lie between 0 and 1; got {bad}.")
    return p


def _polynomial(n: int, p: Floats) -> Floats:
    if n > _LONGEST_SERIES:
        p = np.minimum(p, 1 - p)
        area = p * (1 - 2 * betainc(n + 1, n + 1, p)) + betainc(n + 2, n + 1, p)
        return np.asarray(area / (2 * betainc(n + 2, n + 1, 0.5)))
    # Poly-n is the series of min(eta, 1 - eta) in s = 4 eta (1 - eta), cut after n + 1
    # terms and rescaled. All terms are positive, so nothing cancels, and it is many
    # times faster than betainc.
    k = np.arange(1, n + 1)
    terms = np.cumprod(np.r_[1.0, (2 * k - 1) / (2 * k + 2)])
    s = 4 * p * (1 - p)
    total = np.zeros_like(s)
    for term in terms[::-1] / (2 * terms.sum()):
        total += term
        total *= s
    return total


def _polynomial_slope(n: int, p: Floats) -> Any:
    return (1 - 2 * betainc(n + 1, n + 1, p)) / (2 * betainc(n + 2, n + 1, 0.5))


_Curve: TypeAlias = Callable[[Floats], Any]
# Each name's risk, and its derivative.
_CURVES: dict[str, tuple[_Curve, _Curve]] = {
    "ls": (partial(_polynomial, 0), partial(_polynomial_slope, 0)),
    "log": (
        lambda p: (entr(p) + entr(1 - p)) / np.log(4),
        lambda p: (np.log1p(-p) - np.log(p)) / np.log(4),
    ),
    "exp": (lambda p: np.sqrt(p * (1 - p)), lambda p: (0.5 - p) / np.sqrt(p * (1 - p))),
    "log-cos": (
        lambda p: np.log(np.cos(_COS * (0.5 - p)) / np.cos(_COS / 2)) / _COS,
        lambda p: np.tan(_COS * (0.5 - p)),
    ),
    "cosh": (
        lambda p: np.cosh(_COSH / 2) - np.cosh(_COSH * (0.5 - p)),
        lambda p: _COSH * np.sinh(_COSH * (0.5 - p)),
    ),
    "sec": (
        lambda p: 1 / np.cos(_SEC / 2) - 1 / np.cos(_SEC * (0.5 - p)),
        lambda p: _SEC * np.tan(_SEC * (0.5 - p)) / np.cos(_SEC * (0.5 - p)),
    ),
    "zero-one": (lambda p: np.minimum(p, 1 - p), lambda p: np.sign(0.5 - p)),
}


@stored("NamedRisk")
@dataclass(frozen=True, repr=False)
class _NamedRisk(Risk):
    """A built-in risk. Only its name is state, so it compares and pickles by that."""

    name: str

    def __repr__(self) -> str:
        return f"get_risk({self.name!r})"

    def _curves(self) -> tuple[_Curve, _Curve]:
        if self.name in _CURVES:
            return _CURVES[self.name]
        n = int(self.name.removeprefix("poly-"))
        return partial(_polynomial, n), partial(_polynomial_slope, n)

    def __call__(self, eta: ArrayLike) -> Floats:
        return np.asarray(self._curves()[0](_probabilities(eta)))[()]

    def derivative(self, eta: ArrayLike) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(self._curves()[1](_probabilities(eta)))[()]


def _check_shape(risk: Risk) -> None:
    """Refuse a user's risk that would put divergences on a wrong scale."""
    with np.errstate(all="ignore"):
        values = np.asarray(risk(np.linspace(0, 1, 9)), dtype=np.float64)
    if not (
        values.shape == (9,)
        and np.allclose(values[::4], [0, 0.5, 0], atol=1e-4)
        and np.allclose(values, values[::-1], atol=1e-4)
        and np.all(np.diff(values, 2) <= 1e-9)
    ):
        raise ValueError(
            "A risk must be concave and symmetric, with C(0) = C(1) = 0 and "
            f"C(1/2) = 1/2; {type(risk).__name__} gives {values.round(4)} at "
            "0, 1/8, ..., 1."
        )


def get_risk(name: str | Risk) -> Risk:
    """Return the risk that `name` stands for.

    Parameters
    ----------
    name : str or Risk
        ``"poly-N"`` for a whole number N, ``"ls"``, ``"log"``, ``"exp"``,
        ``"log-cos"``, ``"cosh"``, ``"sec"`` or ``"zero-one"``. A :class:`Risk`
        is checked and returned as it is.

    Returns
    -------
    Risk
        The risk, to be called on probabilities.

    Examples
    --------
    >>> from sklearn_kscore.risks import get_risk
    >>> get_risk("ls")([0.0, 0.25, 0.5])
    array([0.   , 0.375, 0.5  ])
    """
    if isinstance(name, Risk):
        if not isinstance(name, _NamedRisk):
            _check_shape(name)
        return name
    if isinstance(name, str) and (name in _CURVES or re.fullmatch("poly-[0-9]+", name)):
        return _NamedRisk(name)
    raise ValueError(
        "risk must be 'poly-N' for a whole number N, one of "
        f"{', '.join(map(repr, _CURVES))}, or a Risk instance; got {name!r}."
    )
