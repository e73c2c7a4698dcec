"""One result from tests on parts of the rows, with Bonferroni's correction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._report.findings.finding import Finding, largest
from .._typing import Floats, Ints
from .result import TwoSampleResult


def merge(
    parts: Sequence[tuple[TwoSampleResult, Ints]],
    n_tests: int,
    alpha: float,
    names: tuple[str, ...],
    notes: list[str],
) -> TwoSampleResult:
    """Return a result for the columns `names`. One that no part has gets NaN.

    Each part is a test, at the level `alpha` divided by `n_tests`, and its rows.
    """
    results = sorted((r for r, _ in parts), key=lambda r: (not r.reject, r.pvalue))
    best, n_rows = results[0], sum(len(rows) for _, rows in parts)
    scores, in_second = np.empty(n_rows), np.empty(n_rows, bool)
    for result, rows in parts:
        scores[rows], in_second[rows] = result.sample_scores, result._in_second
        if len(parts) > 1:  # each part has a scale of its own
            scores[rows] = _signed_ranks(scores[rows])
    table = _table_of(results, names)
    table["pvalue"] = np.minimum(n_tests * table["pvalue"], 1)

    findings: list[Finding] = []
    for finding in (finding for result in results for finding in result.findings):
        pvalue = min(n_tests * finding.pvalue, alpha)  # the bound only undoes rounding
        # Where both parts found something in the same columns, the clearer part speaks.
        is_new = all(finding.columns != f.columns for f in best.findings)
        if is_new or finding in best.findings:
            findings.append(replace(finding, pvalue=pvalue, _given_names=names))
    pvalue = min(n_tests * best.pvalue, alpha if best.reject else 1)
    # The mean, since the clearer part tends to overstate the effect.
    low, high = np.mean([r.effect_size_interval for r in results], axis=0).tolist()
    covariates = [best.feature_names[j] for j in best._covariates]
    return replace(
        best,
        pvalue=pvalue,
        alpha=alpha,
        is_exact=all(result.is_exact for result in results),
        _is_exhaustive=best._is_exhaustive and n_tests == 1,
        sample_sizes=tuple(np.bincount(in_second).tolist()),
        effect_size=float(np.mean([result.effect_size for result in results])),
        effect_size_interval=(low, high),
        findings=largest(findings),
        sample_scores=scores,
        _in_second=in_second,
        feature_names=table["column"],
        feature_pvalues=table["pvalue"],
        feature_scores=table["score"],
        _table=table,
        _covariates=tuple(map(names.index, covariates)),
        notes=tuple(notes),
    )


def _signed_ranks(scores: Floats) -> Floats:
    """Return each score's sign, times its rank among those of that sign, up to 1."""
    ranks = np.zeros(len(scores))
    for sign in -1, 1:
        at = np.flatnonzero(sign * scores > 0)
        ranks[at] = sign * rankdata(sign * scores[at]) / max(len(at), 1)
    return ranks


def _table_of(
    results: Sequence[TwoSampleResult], names: tuple[str, ...]
) -> dict[str, Any]:
    """Describe each column by the part in which it has the smallest p-value."""
    tables = [result.feature_table for result in results]
    if not len(tables[0]["column"]):  # a precomputed kernel has no columns
        return tables[0]
    joined = {
        key: np.concatenate(
            [*(t[key] for t in tables), ["" if first.dtype.kind in "OU" else np.nan]]
        )
        for key, first in tables[0].items()
    }
    # Later entries replace earlier ones, so the smallest p-value comes last.
    order = np.argsort(joined["pvalue"][:-1], kind="stable")[::-1]
    places = dict(zip(joined["column"][order].tolist(), order.tolist(), strict=True))
    rows = np.array([places.get(name, -1) for name in names], np.intp)
    table = {key: values[rows] for key, values in joined.items()}
    return table | {"column": np.array(names, object)}
