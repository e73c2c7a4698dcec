"""Put into words what a change does to the model, and where the model got worse."""

from collections.abc import Sequence

import numpy as np

from .._format import format_share
from .._input.reading.tables import Table
from .._report.findings.finding import Finding, reworded
from .._report.findings.rows import Compared
from .._report.findings.survey import describe_rows
from .._typing import Bools
from .blame import Move
from .errors import Worse
from .model import Outputs
from .result import NAMES, format_loss, loss_name

_OUTPUTS = {
    "predict": "predictions",
    "predict_proba": "probabilities",
    "decision_function": "decision function",
}
# A smaller share of changed classes says little, as when one class is rare.
_TELLING = 0.005


def measure_name(outputs: Outputs) -> str:
    """Say what is measured of the output."""
    if outputs.finest == "predict" and outputs.classes is not None:
        return "share of the predictions that change"
    return f"mean change in the {_OUTPUTS[outputs.finest]}"


def with_moves(ranked: Sequence[tuple[Finding, Move]], method: str) -> list[Finding]:
    """Add to each finding how far it moves the output. A column counts once."""
    found, seen = [], set()
    for finding, move in ranked:
        size, bound = format_loss(move.size, False), ("up to " if move.is_bound else "")
        words = f"moves the {_OUTPUTS[method]} by {bound}{size} on average"
        if move.changed >= min(_TELLING, move.size):
            words = f"changes {bound}{format_share(move.changed)} of the predictions"
        if (finding.columns, move) in seen:
            words = "counted above"
        seen.add((finding.columns, move))
        found.append(reworded(finding, *finding._clauses, (words, "")))
    return found


def as_findings(
    worse: Sequence[Worse], table: Table, is_new: Bools, single: Bools, is_rate: bool
) -> list[Finding]:
    """Say ``error for tenure above 60: 31%, expected 6%``."""
    rows = Compared(table, is_new, np.ones(len(table)))
    rules, pvalues = [w.rule for w in worse], [w.pvalue for w in worse]
    found = []
    for finding, w in zip(
        describe_rows(rules, pvalues, rows, NAMES, single), worse, strict=True
    ):
        claim = f"{loss_name(is_rate)} for {w.rule.name(table.schema)}"
        loss, expected = (format_loss(x, is_rate) for x in (w.loss, w.expected))
        found.append(
            reworded(finding, (claim, f"{loss}, expected {expected}"), kind="error")
        )
    return found
