"""More incidents like those of incidents.py. No weight was chosen on these."""

import numpy as np
from incidents import measured, segment, some


def lost_in_segment(t, r):
    c, (by, rows) = measured(t, r), segment(t, r)
    t.loc[rows & some(t, r, 0.015 / rows.mean()), c] = np.nan
    return t, [c, by]


def swapped_columns(t, r):
    columns, rows = list(measured(t, r, 2)), some(t, r, 0.02)
    t.loc[rows, columns] = t.loc[rows, columns[::-1]].to_numpy()
    return t, columns


def flipped_sign(t, r):
    c = measured(t, r)
    t.loc[some(t, r, 0.012), c] *= -1
    return t, [c]


def merged_category(t, r):
    by, rows = segment(t, r, 0.02, 0.12)
    t.loc[rows & some(t, r, 0.7), by] = t[by].mode()[0]
    return t, [by]


def changed_case(t, r):
    by, rows = segment(t, r)[0], some(t, r, 0.025)
    t.loc[rows, by] = t.loc[rows, by].str.swapcase() + " "
    return t, [by]


def stuck_value(t, r):
    c = measured(t, r)
    t.loc[: len(t) // 40, c] = t[c].dropna().iloc[0]
    return t, [c]


def jitter(t, r):
    c, rows = measured(t, r), some(t, r, 0.03)
    t.loc[rows, c] += r.normal(0, 0.02 * t[c].std(), rows.sum())
    return t, [c]


def lost_range(t, r):
    c = measured(t, r)
    return t[~(t[c].rank(pct=True).between(0.6, 0.7) & some(t, r, 0.7))], [c]


def shifted_by_a_row(t, r):
    columns, rows = list(measured(t, r, 2)), np.arange(len(t) // 8)
    t.loc[rows, columns] = t.loc[rows + 1, columns].to_numpy()
    return t, columns


INCIDENTS = [
    lost_in_segment, swapped_columns, flipped_sign, merged_category, changed_case,
    stuck_value, jitter, lost_range, shifted_by_a_row,
]  # fmt: skip
