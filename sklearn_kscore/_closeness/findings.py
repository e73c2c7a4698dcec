"""Choose the filters that are furthest off, and put them into words."""

from collections.abc import Sequence

import numpy as np

from .._features.slices.base import Slice
from .._format import format_shares
from .._input.reading.tables import Table
from .._report.findings.choice import choose, shortlist
from .._report.findings.finding import Finding, with_figures
from .._report.findings.rows import Candidate, ComparedRows
from .._report.findings.search import describe
from .gap import FilterGaps
from .regions import Region
from .sets import ValueSet

# As many are usually kept as are printed.
_USUAL_FINDINGS = 5
# Further findings have at least this share of the largest gap that can be read.
_LEAST_SHARE = 0.25


def furthest_off(
    gaps: FilterGaps, alpha: float, names: Sequence[str]
) -> tuple[Finding, ...]:
    """Return the largest gap, and other large ones that are beyond chance."""
    balance, sizes = gaps.balance, gaps.gaps
    # A classifier's region or a list of numbers explains little, so it may lead but
    # displaces nothing.
    is_plain = np.array([_is_plain(rule, balance.layout.pilot) for rule in gaps.rules])
    least, first = _LEAST_SHARE * sizes[is_plain].max(), int(sizes.argmax())
    # What occurs in only one table is a fault, however small it is.
    is_notable = (sizes >= least) | (gaps.shares.min(axis=0) == 0)
    is_kept = (is_notable & (gaps.pvalues <= alpha)) | (sizes == sizes[first])
    pooled = gaps.shares.mean(axis=0)
    rows = ComparedRows.of_pilot(balance)
    candidates = shortlist(
        Candidate(gaps.rules[i], float(sizes[i] ** 2), position=i, share=pooled.item(i))
        for i in np.flatnonzero(is_kept & is_plain & (sizes > 0)).tolist()
    )
    candidates = [c for c in candidates if rows.can_quote(c.rule)]
    region_leads = not is_plain[first]
    chosen = choose(
        candidates,
        rows,
        least**2,
        narrow=False,
        simplify=region_leads,
        most=_USUAL_FINDINGS,
    )
    at = [candidate.position or 0 for candidate in chosen]
    if region_leads:
        at.insert(0, first)
    if not at:
        return ()
    rules = [gaps.rules[i] for i in at]
    findings = describe(rules, gaps.pvalues[at].tolist(), rows, balance, names)
    return tuple(
        _as_searched(finding, gaps.shares[:, i].tolist(), names)
        for finding, i in zip(findings, at, strict=True)
    )


def _is_plain(rule: Slice, table: Table) -> bool:
    if isinstance(rule, ValueSet) and rule.subject not in table.schema.levels:
        return len(rule.keys) <= len(rule.examples)
    return not isinstance(rule, Region)


def _as_searched(
    finding: Finding, searched: list[float], names: Sequence[str]
) -> Finding:
    """Give the search's own shares where a plain count of the mask would mislead."""
    first, second = searched
    if np.allclose(finding.shares or 0, (first, second), rtol=0, atol=1e-9):
        return finding
    is_copies = finding.kind == "copies"
    rows = "equally many rows" if is_copies else "rows not used to choose it"
    figures = f"{format_shares(searched, names)}, in {rows}"
    return with_figures(finding, figures, shares=(first, second))
