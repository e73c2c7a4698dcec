"""What all displays share: the axes, the colours, and text that stays text."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._typing import Bools, Floats

MARKED, PLAIN = "#D55E00", "#9AA5B1"
# Users' names must not be read as TeX or mathtext.
_LITERAL = {"parse_math": False, "usetex": False}
_LONGEST_LABEL = 36


def pyplot() -> Any:
    """Import matplotlib, or say how to install it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "Plotting needs matplotlib: run `pip install matplotlib`, or "
            '`pip install ".[plot]"` in a clone of sklearn-kscore.'
        ) from error
    return plt


class Display(ABC):
    """Holds numbers, and draws them on request."""

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax` or a new figure, set ``ax_`` and ``figure_``; return self."""
        self.ax_ = pyplot().subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        self.ax_.spines[["top", "right"]].set_visible(False)
        return self

    @abstractmethod
    def _draw(self, ax: Any) -> None: ...


def check_type(name: str, value: object, *types: type) -> None:
    """Raise unless a display can be made from `value`."""
    if not isinstance(value, types):
        wanted = " or ".join(kind.__name__ for kind in types)
        raise TypeError(f"{name} must be a {wanted}; got {type(value).__name__}.")


def _shorten(name: object) -> str:
    text = " ".join(str(name).splitlines())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def draw_bars(ax: Any, names: Sequence[Any], lengths: Floats, marked: Bools) -> Any:
    """Draw named horizontal bars, the first at the top."""
    places = np.arange(len(names))
    bars = ax.barh(places, lengths, color=np.where(marked, MARKED, PLAIN).tolist())
    ax.set_yticks(places, list(map(_shorten, names)), **_LITERAL)
    ax.set_ylim(max(len(names), 5) - 0.4, -0.6)
    ax.set_xlim(left=0)
    return bars


def draw_legend(ax: Any, handles: Sequence[Any], names: Sequence[Any]) -> None:
    """Add a legend. The names are set late, or those with a leading _ would vanish."""
    legend = ax.legend(handles, [" "] * len(handles), frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=_shorten(name), **_LITERAL)


def label_axes(ax: Any, x: str, y: str) -> None:
    """Name the axes after a user's columns."""
    ax.set_xlabel(x, **_LITERAL)
    ax.set_ylabel(y, **_LITERAL)
