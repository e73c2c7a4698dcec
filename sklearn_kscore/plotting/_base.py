"""What all displays share."""

from abc import ABC, abstractmethod
from typing import Any, Self

from .._report.drawing.axes import pyplot, trim


class Display(ABC):
    """Holds numbers, and draws them on request."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the stored numbers, and set ``ax_`` and ``figure_``.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        self
            The display.
        """
        self.ax_ = pyplot().subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_)
        trim(self.ax_)
        return self

    @abstractmethod
    def _draw(self, ax: Any) -> None: ...


def check_type(name: str, value: object, *types: type) -> None:
    """Raise unless a display can be made from `value`."""
    if not isinstance(value, types):
        wanted = " or ".join(kind.__name__ for kind in types)
        raise TypeError(f"{name} must be a {wanted}; got {type(value).__name__}.")
