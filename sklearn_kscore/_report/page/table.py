"""The table of columns as HTML, with each figure in its column's own units."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..._format import format_count, format_pvalue, format_value
from .markup import quoted, tag

# The rows that show at once, which fill a screen, and those on the page in all.
_OPEN_ROWS, _MOST_ROWS = 20, 2000
_NONE = "\N{EN DASH}"
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


def table_html(
    table: Mapping[str, Any],
    alpha: float,
    names: Sequence[str] = ("a", "b"),
    covariates: Collection[int] = (),
    about: str = "",
) -> str:
    """Return the table, with the columns that differ most clearly at the top."""
    n_columns = len(table.get("column", ()))
    if not n_columns:
        return ""
    is_moved = table.get("pvalue", np.ones(n_columns)) <= alpha
    keys = [-np.nan_to_num(table[key]) for key in ("psi", "score") if key in table]
    keys += [table["pvalue"]] if "pvalue" in table else []
    keys += [-np.nan_to_num(table.get("output_change", np.zeros(n_columns)))]
    order = np.lexsort([*keys, np.isin(np.arange(n_columns), list(covariates))])
    headings = {
        "column": "Column",
        **({"summary": "Summary"} if "summary" in table else {"type": "Type"}),
        "value_a": names[0],
        "value_b": names[1],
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
    shown = [key for key in headings if key in table]
    styles = {
        key: ('class="words"' if key in ("summary", "type") else "") for key in shown
    }
    head = "".join(tag("th", headings[key], styles[key]) for key in shown)
    # On a narrow screen, each cell shows its own heading.
    labels = {key: f"{styles[key]} data-label={quoted(headings[key])}" for key in shown}
    rows, lists = [], {key: values.tolist() for key, values in table.items()}
    for j in order[:_MOST_ROWS]:
        texts = _texts({key: values[j] for key, values in lists.items()}, alpha)
        if j in covariates:
            texts |= {"score": _NONE, "pvalue": "covariate"}
        cells = (tag("td", texts[key], labels[key].strip()) for key in shown[1:])
        kind = ' class="moved"' if is_moved[j] else ""
        name = tag("th", texts["column"], 'scope="row"')
        rows.append(f"<tr{kind}>{name}{''.join(cells)}</tr>")
    top, rest = (
        f'<div class="scroll"><table><thead><tr>{head}</tr></thead><tbody>\n'
        + "\n".join(part)
        + "\n</tbody></table></div>"
        for part in (rows[:_OPEN_ROWS], rows[_OPEN_ROWS:])
    )
    if (n_more := len(rows) - _OPEN_ROWS) > 0:
        label = tag("summary", format_count(n_more, "more column"))
        top += f"\n<details>{label}{rest}</details>"
    caption = [about, *_legend(table, names, int(is_moved.sum()), alpha)]
    return top + tag("p", " ".join(filter(None, caption)), 'class="aside"')


def _legend(
    table: Mapping[str, Any], names: Sequence[str], n_moved: int, alpha: float
) -> list[str]:
    n = len(table["column"])
    sentences = {
        "difference": f"A difference is the value in {names[1]} less that in "
        f"{names[0]}. SD is the pooled standard deviation. Each interval is for its "
        "column alone.",
        "psi": "PSI is the population stability index.",
        "score": "The score is the column's divergence, from 0 to 0.5.",
        "pvalue": "p is for any change in the column, and allows for the number of "
        f"columns. It is at most {alpha:g} in {n_moved:,} of {n:,}"
        f"{', which are in bold' if n_moved else ''}.",
    }
    cut = [f"The other {n - _MOST_ROWS:,} columns are in feature_table."]
    return [sentences[key] for key in sentences if key in table] + cut * (
        n > _MOST_ROWS
    )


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
