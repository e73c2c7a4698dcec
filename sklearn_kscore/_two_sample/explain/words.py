"""Put the answers of a test into plain words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._format import Line, Lines, format_pvalue, format_some
from ..._report.findings.finding import Finding, numbered, printed
from ..._typing import Floats

_MOST_NAMED = 5


def verdict(
    pvalue: float,
    alpha: float,
    n_others: int,
    is_exhaustive: bool,
    is_exact: bool,
    tolerance: float,
) -> Line:
    """Say whether the samples differ, after `n_others` other labelings."""
    p = f"p = {format_pvalue(pvalue, alpha)}{'' if is_exact else ' (approximate)'}"
    if is_exhaustive:
        p += f", from all {n_others + 1:,} possible labelings"
    elif pvalue * (n_others + 1) < 1.5:
        p += f", the smallest that {n_others:,} resamples allow"
    if tolerance:
        beyond = f"in more than {100 * tolerance:g}% of their rows"
        claim = "differ" if pvalue <= alpha else "were not shown to differ"
        return f"The samples {claim} {beyond}", f"{p}."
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
    named = {c for finding in printed(findings) for c in finding.columns}
    if any(name not in named for name, _ in moved):
        listed = [f"{name} (p = {format_pvalue(p, alpha)})" for name, p in moved]
        lines.append(("Columns that moved", f"{format_some(listed, _MOST_NAMED)}."))
    return lines


def pairs(
    pvalues: Mapping[tuple[int, int], float],
    names: Sequence[Any],
    sizes: Floats,
    alpha: float,
) -> Line:
    """Name the pairs of samples that differ, the furthest apart first."""
    found = sorted(
        (pair for pair in pvalues if pvalues[pair] <= alpha),
        key=lambda pair: -sizes[pair],
    )
    lines = []
    for i, j in found[:_MOST_NAMED]:
        size = "" if np.isnan(sizes[i, j]) else f": effect size {sizes[i, j]:.2f}"
        p = format_pvalue(pvalues[i, j], alpha)
        lines.append(f"\n  {names[i]} and {names[j]}{size} (p = {p})")
    if len(found) > _MOST_NAMED:
        lines.append(f"\n  and {len(found) - _MOST_NAMED:,} more.")
    heading = f"Pairs that differ, {len(found):,} of {len(pvalues):,}"
    return heading, "".join(lines) or "no single pair stands out."
