"""Numbers and lists as people read them, in text and in HTML."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from html import escape

import numpy as np

# No result quotes a value that fewer rows than this share.
FEWEST_QUOTED = 5
# A sentence names at most so many columns.
MOST_NAMED = 5
# In seconds since 1970: the end of Python's calendar, and that of NumPy's.
_YEAR_10000, _LAST_SECOND = 253_402_300_800, 2**63 - 1
# Control characters and lone surrogates, which HTML, XML or UTF-8 cannot hold.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def format_pvalue(pvalue: float, alpha: float) -> str:
    """Round a p-value, but never across `alpha`."""
    if np.isnan(pvalue):
        return "unknown"
    for digits in range(2, 17):
        text = f"{pvalue:.{digits}g}"
        if (float(text) <= alpha) == (pvalue <= alpha):
            break
    return text


def format_apart(one: float, other: float) -> tuple[float, float]:
    """Round two numbers alike: to three digits, or more to show their gap."""
    size, gap = max(abs(one), abs(other), 1e-300), abs(one / 2 - other / 2)
    place = min(np.floor(np.log10(size)) - 2, np.floor(np.log10(gap or size)))
    first, second = (
        # A much smaller number keeps digits of its own, unless it is a rounding error.
        float(f"{x:.3g}")
        if 1e-13 * size < abs(x) < size / 10
        else round(float(x), -int(place)) + 0.0
        for x in (one, other)
    )
    return first, second


def format_count(number: float, noun: str) -> str:
    """Say ``1 row`` or ``1,200 rows``."""
    text = f"{number:,.0f}" if number % 1 == 0 else f"{number:,.10g}"
    return f"{text} {noun}{'' if number == 1 else 's'}"


def rows_were(number: int) -> str:
    """Say ``1 row was`` or ``2 rows were``."""
    return f"{format_count(number, 'row')} {'was' if number == 1 else 'were'}"


def format_list(
    items: Sequence[str], conjunction: str = "and", most: int | None = None
) -> str:
    """Say ``x, y and z``, or ``x, y and 5 more`` if there are over `most` items."""
    if most is not None and len(items) > most:
        return format_some(items, most)
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def format_some(
    items: Sequence[str], most: int = MOST_NAMED, separator: str = ", "
) -> str:
    """Say ``x, y, z``, or ``x, y and 5 more`` if there are over `most` items."""
    shown, rest = separator.join(items[:most]), len(items) - most
    if rest <= 0:
        return shown
    # A stronger separator than a comma also stands before the "and".
    return f"{shown}{' ' if separator == ', ' else separator}and {rest:,} more"


def format_span(ends: Iterable[str]) -> str:
    """Say ``x to y``, or only ``x`` if both ends read the same."""
    return " to ".join(dict.fromkeys(ends))


def time_unit(seconds: float) -> tuple[float, str]:
    """Return the longest unit that a span has at least one of, and its name."""
    units = (86400, "day"), (3600, "hour"), (60, "minute")
    return next((unit for unit in units if seconds >= unit[0]), (1, "second"))


def format_share(share: float, digits: int = 2) -> str:
    """Say ``8.1%``. Only 0 is ``none``, and only 1 is ``all``."""
    # Shares that are sums of weights miss 1 by a rounding error.
    if not 0 < share < 1 - 1e-12:
        return "all" if share > 0 else "none"
    rounded = float(f"{100 * share:.{digits}g}")
    decimals = max(digits - 1 - int(np.floor(np.log10(rounded) + 1e-9)), 0)
    while round(100 * share, decimals) == 100 and decimals < 12:
        decimals += 1
    return f"{100 * share:.{decimals}f}%"


def format_shares(shares: Sequence[float], names: Sequence[str]) -> str:
    """Say ``8.1% of b, none of a``, with enough digits to tell them apart."""
    for digits in range(2, 6):
        texts = [format_share(share, digits) for share in shares]
        if texts[0] != texts[1] or abs(shares[0] - shares[1]) < 1e-12:
            break
    return f"{texts[1]} of {names[1]}, {texts[0]} of {names[0]}"


def writable(text: str) -> str:
    """Replace the characters that a page or a picture cannot hold by their escapes."""
    return _UNWRITABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def html_tag(name: str, text: str, attributes: str = "") -> str:
    """Return an element that holds plain `text`."""
    return f"<{name}{attributes and ' ' + attributes}>{escape(writable(text))}</{name}>"


def html_attribute(text: str) -> str:
    """Return plain `text` as the value of an attribute."""
    return f'"{escape(writable(text))}"'


def format_date(seconds: float, digits: int) -> str:
    """Write seconds since 1970 as an ISO date, with `digits` for their fraction."""
    whole, part = divmod(round(Fraction(seconds) * 10**digits), 10**digits)
    if whole == _YEAR_10000:  # the open end 9999-12-31 23:59:59.999999 was rounded up
        whole, part = whole - 1, 10**digits - 1
    moment = np.datetime64(max(-_LAST_SECOND, min(whole, _LAST_SECOND)), "s")
    return str(moment).replace("T", " ") + (f".{part:0{digits}}" if part else "")


def format_value(value: float, kind: str, style: str, digits: int = 10) -> str:
    """Show a number or a date as the user's table does."""
    if not np.isfinite(value):
        return str(value)
    if kind == "date":
        text = format_date(value, 3)
        return f"{text} UTC" if style == "zoned" else text.removesuffix(" 00:00:00")
    if style in ("duration", "time"):
        if abs(value) >= dt.timedelta.max.total_seconds():
            return f"{value / 86400:.{digits}g} days"
        span = str(dt.timedelta(seconds=abs(round(value, 6))))
        return ("-" if value < 0 else "") + span
    if style == "boolean" and value in (0, 1):
        return str(bool(value))
    if value.is_integer() and abs(value) < 1e15:
        whole = int(value)
        is_grouped = abs(whole) >= 10_000
        return (
            f"{whole:0{style}}"
            if style.isdigit()
            else f"{whole:{',' if is_grouped else ''}}"
        )
    if abs(value) < 2**24 and float(np.float32(value)) == value:
        value = float(str(np.float32(value)))
    if abs(value) >= 1e15:  # with all its digits, since large numbers may be codes
        return repr(value) if abs(value) >= 1e16 else f"{value:,.0f}"
    # A large number keeps its decimals, which may be all that tells it from another.
    digits = min(max(digits, len(f"{abs(value):.0f}") + digits // 2), 15)
    return f"{value:{',' if abs(value) >= 10_000 else ''}.{digits}g}"


def quote(text: str) -> str:
    """Put text in quotes, with escapes for the characters that cannot be seen."""
    shown = (
        c if c.isprintable() else c.encode("unicode_escape").decode() for c in text
    )
    mark = "'" if '"' in text else '"'
    return mark + "".join(shown) + mark


def outline(text: str) -> str:
    """Return a text's form without its content: ``$1,234 Oslo`` is ``$9,999 Xxxx``."""
    return "".join(
        "9" if c.isdigit() else "X" if c.isupper() else "x" if c.isalpha() else c
        for c in text[:60]
    )
