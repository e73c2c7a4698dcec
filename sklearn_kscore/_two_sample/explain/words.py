"""Put the answers of a test into plain words."""

from collections.abc import Iterable, Mapping

from ..._format import Line, Lines, format_pvalue

_MOST_NAMED = 5


def verdict(pvalue: float, alpha: float, n_others: int, is_exhaustive: bool) -> Line:
    """Say whether the samples differ, after `n_others` other labelings."""
    p = f"p = {format_pvalue(pvalue, alpha)}"
    if is_exhaustive:
        p += f", from all {n_others + 1:,} possible labelings"
    elif pvalue * (n_others + 1) < 1.5:
        p += f", the smallest that {n_others:,} resamples allow"
    if pvalue <= alpha:
        return "The samples differ", f"{p}."
    return "No difference was found", f"{p}. One may exist that these rows cannot show."


def effect(size: float, interval: tuple[float, float], reject: bool) -> Lines:
    """Give the effect size and, on rejection, what it means."""
    low, high = interval
    figures = f"{size:.2f} on a scale of 0 to 1 (95% interval {low:.2f} to {high:.2f})."
    if low >= 0.01:
        meaning = f"{low:.0%} or more of the rows must change to close the gap."
    elif high < 0.1:
        meaning = "the difference is real, but the samples can hardly be told apart."
    else:
        meaning = "there are too few rows to say how large the difference is."
    return [("Effect size", figures), ("In plain words", meaning)][: 1 + reject]


def columns(pvalues: Iterable[tuple[str, float]], alpha: float) -> Line:
    """Name the columns that moved, in the order given."""
    none = "none on its own; many moved a little, or their relations changed."
    return "Columns that moved", _listing(pvalues, alpha) or none


def pairs(pvalues: Mapping[tuple[int, int], float], alpha: float) -> Line:
    """Name the pairs of samples that differ."""
    ordered = sorted(pvalues.items(), key=lambda item: item[1])
    found = _listing(((f"{i} and {j}", p) for (i, j), p in ordered), alpha)
    return "Pairs that differ, counted from 0", found or "no single pair stands out."


def _listing(pvalues: Iterable[tuple[str, float]], alpha: float) -> str:
    items = [(name, p) for name, p in pvalues if p <= alpha]
    named = [
        f"{name} (p = {format_pvalue(p, alpha)})" for name, p in items[:_MOST_NAMED]
    ]
    rest = len(items) - len(named)
    return ", ".join(named) + (f" and {rest:,} more." if rest else "." * bool(named))
