"""Count the chosen changes in all rows, in sums that add up, and make them findings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._features.cells import Cells
from ..._features.rules import Rule
from ..._features.slices.base import Slice
from ..._input.reading.tables import Table
from ..._typing import Bools, Floats, Ints
from .finding import Finding
from .gauges import gauge_of, inside_shares
from .rows import Compared
from .wording import Wording


class Survey:
    """Measures some rules in any rows. `rows` sets the bins, for `n_rows` in all."""

    def __init__(self, rules: Sequence[Rule], rows: Compared, n_rows: int) -> None:
        self._schema = rows.cells.schema
        self._gauges = [gauge_of(rule, rules, rows, n_rows) for rule in rules]

    def __call__(self, table: Table, labels: Ints, weights: Floats) -> dict[Any, Any]:
        """Return the sums of some rows, whose `labels` are 0 or 1."""
        cells = Cells(table)
        return {
            (i, k): measure(cells, labels, weights)
            for i, gauge in enumerate(self._gauges)
            for k, measure in enumerate((gauge.histogram, gauge.moments))
        }

    def findings(
        self,
        sums: dict[Any, Any],
        pvalues: Sequence[float],
        names: Sequence[str],
        single: Bools,
        weighing: str = "",
    ) -> tuple[Finding, ...]:
        """Put the sums into words. `single` marks columns read in single precision."""
        schema, found = self._schema, []
        for i, (gauge, pvalue) in enumerate(zip(self._gauges, pvalues, strict=True)):
            rule, counts = gauge.rule, gauge.counts(sums[i, 0])
            reading = gauge.read(counts, sums[i, 1], Wording(names, weighing))
            picture = {
                "names": tuple(names),
                "axes": reading.axes,
                "shares": reading.shares.astype(np.float32),
            }
            found.append(
                Finding(
                    description=reading.words,
                    kind=rule.kind,
                    columns=tuple(map(schema.name, rule.columns)),
                    shares=inside_shares(counts) if isinstance(rule, Slice) else None,
                    pvalue=pvalue,
                    _rule=rule,
                    _picture=picture,
                    _schema=replace(schema, levels=dict.fromkeys(schema.levels, ())),
                    _single=tuple(np.flatnonzero(single).tolist()),
                    _size=reading.size,
                )
            )
        return tuple(found)
