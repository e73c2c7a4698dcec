"""Put a result into plain words, as text or as HTML."""

from html import escape
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from ..result import KSampleResult, TwoSampleResult, _Result

# A heading and what follows it.
Lines: TypeAlias = list[tuple[str, str]]
_MOST_NAMED = 5


def format_pvalue(pvalue: float, alpha: float) -> str:
    """Round a p-value, but never across `alpha`."""
    for digits in range(2, 17):
        text = f"{pvalue:.{digits}g}"
        if (float(text) <= alpha) == (pvalue <= alpha):
            break
    return text


def _verdict(result: "_Result") -> tuple[str, str]:
    p = f"p = {format_pvalue(result.pvalue, result.alpha)}"
    n_others = len(result.null_distribution)
    if result.pvalue * (n_others + 1) < 1.5 and not result._is_exhaustive:
        p += f", the smallest that {n_others:,} resamples allow"
    elif result._is_exhaustive:
        p += f", from all {n_others + 1:,} possible labelings"
    if result.reject:
        return "The samples differ", f"{p}."
    return "No difference was found", f"{p}. One may exist that these rows cannot show."


def _listing(items: list[tuple[str, float]], alpha: float) -> str:
    named = [
        f"{name} (p = {format_pvalue(p, alpha)})" for name, p in items[:_MOST_NAMED]
    ]
    rest = len(items) - len(named)
    return ", ".join(named) + (f" and {rest:,} more." if rest else ".")


def _closing(result: "_Result") -> Lines:
    lines = []
    if result.reject and len(result.member_pvalues) > 1:
        lines.append(("Strongest evidence", f"{result._strongest_member}."))
    if result._n_thinned:
        note = f"{result._n_thinned:,} rows were left out, to thin groups to one size."
        lines.append(("Note", note))
    return lines


def two_sample_lines(result: "TwoSampleResult") -> Lines:
    """Return the verdict, the effect size and, on rejection, the columns."""
    low, high = result.effect_size_interval
    interval = f"95% interval {low:.2f} to {high:.2f}"
    effect = f"{result.effect_size:.2f} on a scale of 0 to 1 ({interval})."
    lines = [_verdict(result), ("Effect size", effect)]
    if not result.reject:
        return lines + _closing(result)
    if low >= 0.01:
        meaning = f"{low:.0%} or more of the rows must change to close the gap."
    elif high < 0.1:
        meaning = "the difference is real, but the samples can hardly be told apart."
    else:
        meaning = "there are too few rows to say how large the difference is."
    lines.append(("In plain words", meaning))
    if len(result.feature_names):
        order = result._columns_by_evidence()
        order = order[result.feature_pvalues[order] <= result.alpha]
        moved = list(
            zip(result.feature_names[order], result.feature_pvalues[order], strict=True)
        )
        none = "none on its own; many moved a little, or their relations changed."
        lines.append(
            ("Columns that moved", _listing(moved, result.alpha) if moved else none)
        )
    return lines + _closing(result)


def k_sample_lines(result: "KSampleResult") -> Lines:
    """Return the verdict and, if it rejects, the pairs that differ."""
    lines = [_verdict(result)]
    if result.reject:
        pairs = sorted(result.pair_pvalues.items(), key=lambda item: item[1])
        differing = [(f"{i} and {j}", p) for (i, j), p in pairs if p <= result.alpha]
        found = (
            _listing(differing, result.alpha)
            if differing
            else "no single pair stands out."
        )
        lines.append(("Pairs that differ, counted from 0", found))
    return lines + _closing(result)


def as_text(lines: Lines) -> str:
    """Join the lines for `print`."""
    return "\n".join(f"{heading}: {text}" for heading, text in lines)


def as_html(lines: Lines) -> str:
    """Lay the lines out for a notebook. Whatever came from the data stays text."""
    rows = "".join(
        f'<tr><th style="text-align:left">{escape(heading)}</th>'
        f'<td style="text-align:left">{escape(text)}</td></tr>'
        for heading, text in lines
    )
    return f'<table class="sklearn-kscore-result">{rows}</table>'
