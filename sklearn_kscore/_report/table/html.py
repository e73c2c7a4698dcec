"""The table of columns as HTML, with each figure in its column's own units."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ..._format import (
    format_count,
    format_pvalue,
    format_value,
    html_attribute,
    html_tag,
)

# The rows that show at once, which fill a screen, and those on the page in all.
_OPEN_ROWS, _MOST_ROWS = 20, 2000
_NONE = "\N{EN DASH}"
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
# The heading of each key, in the page's order. A summary takes the place of the type.
_HEADINGS = {
    "column": "Column",
    "type": "Type",
    "summary": "Summary",
    "value_a": "a",
    "value_b": "b",
    "difference": "Difference",
    "low": "95% interval",
    "standardized_difference": "In SD",
    "raw_difference": "Raw difference",
    "raw_standardized_difference": "Raw, in SD",
    "psi": "PSI",
    "score": "Score",
    "pvalue": "p",
    "output_change": "Output's change",
}


class TableView(NamedTuple):
    """A `table` of columns, the samples' `names`, and a sentence `about` it."""

    table: Mapping[str, Any]
    alpha: float
    names: Sequence[str] = ("a", "b")
    covariates: Collection[int] = ()
    about: str = ""
    tested: str = "change in"

    def to_html(self) -> str:
        """Return the table, with the columns that differ most clearly at the top."""
        table = self.table
        if not len(table.get("column", ())):
            return ""
        headings = _HEADINGS | {"value_a": self.names[0], "value_b": self.names[1]}
        headings = {key: text for key, text in headings.items() if key in table}
        if np.isnan(table.get("output_change", 0)).all():
            del headings["output_change"]
        if "summary" in table:
            del headings["type"]
        head = "".join(
            html_tag("th", text, _style(key)) for key, text in headings.items()
        )
        lists = {key: values.tolist() for key, values in table.items()}
        rows = [
            self._row(j, {key: values[j] for key, values in lists.items()}, headings)
            for j in self._order()[:_MOST_ROWS]
        ]
        top, rest = (
            f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>\n'
            + "\n".join(part)
            + "\n</tbody></table></div>"
            for part in (rows[:_OPEN_ROWS], rows[_OPEN_ROWS:])
        )
        if (n_more := len(rows) - _OPEN_ROWS) > 0:
            label = html_tag("summary", format_count(n_more, "more column"))
            top += f"\n<details>{label}{rest}</details>"
        return top + html_tag("p", self._legend(), 'class="aside"')

    def _order(self) -> list[int]:
        table, places = self.table, np.arange(len(self.table["column"]))
        keys = [-np.nan_to_num(table[key]) for key in ("psi", "score") if key in table]
        keys += [table.get("pvalue", 0 * places)]
        keys += [-np.nan_to_num(table.get("output_change", 0 * places))]
        return list(np.lexsort([*keys, np.isin(places, list(self.covariates))]))

    def _row(self, j: int, row: dict[str, Any], headings: Mapping[str, str]) -> str:
        texts = _texts(row, self.alpha)
        if j in self.covariates:
            texts |= {"score": _NONE, "pvalue": "covariate"}
        cells = html_tag("th", texts["column"], 'scope="row"')
        for key, heading in list(headings.items())[1:]:
            # On a narrow screen, each cell shows its own heading.
            label = f"{_style(key)} data-label={html_attribute(heading)}"
            cells += html_tag("td", texts[key], label.strip())
        kind = ' class="moved"' if row.get("pvalue", 1) <= self.alpha else ""
        return f"<tr{kind}>{cells}</tr>"

    def _legend(self) -> str:
        table, names, alpha = self.table, self.names, self.alpha
        n, n_moved = len(table["column"]), np.sum(table.get("pvalue", 1) <= alpha)
        sentences = {
            "difference": f"A difference is the value in {names[1]} less that in "
            f"{names[0]}. SD is the pooled standard deviation. Each interval is for "
            "its column alone.",
            "psi": "PSI is the population stability index.",
            "score": "The score is the column's divergence, from 0 to 0.5.",
            "pvalue": f"p is for any {self.tested} the column, and allows for the "
            f"number of columns. It is at most {alpha:g} in {n_moved:,} of {n:,}"
            f"{', which are in bold' if n_moved else ''}.",
        }
        legend = [self.about, *(sentences[key] for key in sentences if key in table)]
        if n > _MOST_ROWS:
            legend.append(f"The other {n - _MOST_ROWS:,} columns are in feature_table.")
        return " ".join(legend).strip()


def _style(key: str) -> str:
    return 'class="words"' if key in ("summary", "type") else ""


def _texts(row: dict[str, Any], alpha: float) -> dict[str, str]:
    """Put one column's figures into words."""
    texts = {key: value for key, value in row.items() if isinstance(value, str)}
    for key, value in row.items():
        if key.endswith("standardized_difference"):
            texts[key] = _number(value, 2, "+")
        elif key in ("psi", "score"):
            texts[key] = _number(value, 3)
        elif key == "output_change":
            texts[key] = _NONE if math.isnan(value) else f"{value:.2g}"
        elif key == "pvalue":
            texts[key] = _NONE if math.isnan(value) else format_pvalue(value, alpha)
    return texts | (_in_units(row) if "summary" in row else {})


def _in_units(row: dict[str, Any]) -> dict[str, str]:
    """Round a column's figures alike, to two digits of the interval's width."""
    summary, values = row["summary"], {k: row[k] for k in ("value_a", "value_b")}
    sizes = row["high"] - row["low"], abs(row["difference"]), abs(row["value_a"]) / 100
    size = next((s for s in sizes if 0 < s < math.inf), 10.0)
    is_share, is_time = summary.startswith("share"), summary.startswith("mean, in sec")
    unit, word = (0.01, " points") if is_share else (1, "")
    if is_time:
        reach = max(size, abs(row["difference"]))
        word = next((w for w in _SECONDS if reach >= 2 * _SECONDS[w]), "seconds")
        unit, word = _SECONDS[word], f" {word}"
    digits = 1 - math.floor(math.log10(size / unit))
    digits = max(digits, 0) if digits > -9 else digits
    texts = {k: _number(v / unit, digits) for k, v in values.items()}
    for key, value in values.items():
        if is_share and math.isfinite(value):
            texts[key] += "%"
        elif is_time and math.isfinite(value):
            style = "zoned" if summary.endswith("UTC") else row["type"]
            with suppress(OverflowError):  # a date beyond the year 9999
                step = next((s for s in _SECONDS.values() if size >= 2 * s), 0)
                moment = float(value // step * step if step else value)
                text = format_value(moment, row["type"], style)
                texts[key] = text.replace(" 00:00:00 UTC", "")
    for key in {"difference", "raw_difference"} & row.keys():
        text = _number(row[key] / unit, digits, "+")
        texts[key] = text if text == _NONE else text + word
    low, high = (_number(row[key] / unit, digits, "+") for key in ("low", "high"))
    texts["low"] = _NONE if low == _NONE else f"{low} to {high}"
    return texts | {"summary": "mean" if is_time else summary}


def _number(value: float, digits: int, sign: str = "") -> str:
    if math.isnan(value):
        return _NONE
    if not 0 <= digits <= 9:  # too large or too small to write out
        return f"{value:{sign}.4g}"
    return f"{value:{sign},.{digits}f}" if round(value, digits) else f"{0:.{digits}f}"
