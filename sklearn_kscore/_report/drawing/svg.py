"""Pictures for a page. They are drawn without pyplot, so no figure stays open."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from .axes import trim

# Inches. At the width of a phone, a small picture's labels can still be read.
SMALL, WIDE = (5.2, 3.2), (11.0, 5.0)
# The browser sets the text, in any script. The salt makes the file the same each time.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "page", "svg.image_inline": True}


class Picture(NamedTuple):
    """A function that draws on an empty figure of some size."""

    draw: Callable[[Any], object]
    size: tuple[float, float] = SMALL

    @classmethod
    def of(cls, draw: Callable[[Any], object]) -> "Picture":
        """Take a function that draws on one pair of axes."""
        return cls(lambda figure: draw(figure.subplots()))


def has_matplotlib() -> bool:
    """Tell whether pictures can be drawn."""
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        return False
    return True


def as_data_url(picture: Picture) -> str:
    """Draw a picture in matplotlib's default style, whatever the user has set."""
    from matplotlib import style
    from matplotlib.figure import Figure

    file = io.BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(picture.size, layout="constrained")
        picture.draw(figure)
        for ax in figure.axes:
            trim(ax)
        figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
