"""Put the answers of a test into plain words."""

from collections.abc import Iterable, Mapping, Sequence

from ..._findings.finding import Finding, numbered
from ..._format import Line, Lines, format_pvalue

_MOST_NAMED = 5


def verdict(
    pvalue: float, alpha: float, n_others: int, is_exhaustive: bool, is_exact: bool
) -> Line:
    """Say whether the samples differ, after `n_others` other labelings."""
    p = f"p = {format_pvalue(pvalue, alpha)}{'' if is_exact else ' (approximate)'}"
    if is_exhaustive:
        p += f", from all {n_others + 1:,} possible labelings"
    elif pvalue * (n_others + 1) < 1.5:
        p += f", the smallest that {n_others:,} resamples allow"
    if pvalue <= alpha:
        return "The samples differ", f"{p}."
    return "No difference was found", f"{p}. One may exist that these rows cannot show."


def effect(size: float, low: float, reject: bool) -> Line:
    """Give the effect size and, on rejection, what its lower bound means."""
    text = f"{size:.2f} on a scale of 0 to 1"
    if not reject:
        return "Effect size", f"{text}, a low estimate."
    if low >= 0.001:
        # Rounded down, so that it stays a bound.
        share = f"{low * 100 // 1:.0f}%" if low >= 0.01 else f"{low * 1000 // 1 / 10}%"
        return (
            "Effect size",
            f"{text}; at least {share} of the rows must change to close the gap.",
        )
    return (
        "Effect size",
        f"{text}, a low estimate; these rows do not show how large it is.",
    )


def changes(
    findings: Sequence[Finding],
    columns: Iterable[tuple[str, float]],
    member: str,
    alpha: float,
) -> Lines:
    """List the findings, and the columns that moved if the findings leave some out."""
    moved = [(name, p) for name, p in columns if p <= alpha]
    if not findings:
        vague = "no slice or column stands out; many may have moved a little"
        vague = "nothing more exact than the columns below" if moved else vague
        lines = [
            ("What changed", f"{vague}. The strongest evidence is from: {member}.")
        ]
    else:
        lines = [numbered("What changed", findings, alpha)]
    if {name for name, _ in moved} - {
        c for f in findings[:_MOST_NAMED] for c in f.columns
    }:
        lines.append(("Columns that moved", _listing(moved, alpha)))
    return lines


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
