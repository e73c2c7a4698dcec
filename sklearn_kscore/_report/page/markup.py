"""HTML in which whatever came from the data stays text."""

from html import escape

from ..._format import writable


def tag(name: str, text: str, attributes: str = "") -> str:
    """Return an element that holds plain `text`."""
    return f"<{name}{attributes and ' ' + attributes}>{escape(writable(text))}</{name}>"


def quoted(text: str) -> str:
    """Return plain `text` as the value of an attribute."""
    return f'"{escape(writable(text))}"'
