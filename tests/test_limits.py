"""The manual gives every limit as the code has it."""

import re
from pathlib import Path

import numpy as np
import pytest

from sklearn_kscore import _limits

PAGE = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
# How the row of the page begins that gives each limit.
ROWS = {
    "Exact kernel": "PANEL_EXACT_ROWS EXACT_ROWS",
    "Default panel": "PANEL_CELLS",
    "Segments, relations": "PILOT_ROWS",
    "Rows that are not": "SAMPLE_ROWS",
    "Values that are": "COUNTED_VALUES",
    "Pairwise": "CORRELATED_PAIRS",
    "Categories": "ENCODED_CATEGORIES SLICED_CATEGORIES LEARNED_CATEGORIES "
    "RANKED_CATEGORIES",
    "Changes within": "CHANGES_WITHIN_STRATA",
    "Slices of": "SLICED_COLUMNS",
    "Single values": "SINGLE_NUMBERS SINGLE_CATEGORIES",
    "Segments |": "SEGMENTS SEGMENTS_OF_NUMBERS SEGMENTED_COLUMNS",
    "Words": "WORDS",
    "Relations": "RELATION_TERMS",
    "Keys": "KEY_COLUMNS",
    "Interleaved": "INTERLEAVED_COLUMNS",
    "`adjust_for`": "COVARIATE_TERMS",
    "Terms under": "PAIRED_COVARIATES",
    "Rows of the learned": "LEARNED_EXACT_ROWS LEARNED_LANDMARKS LEARNED_ROWS",
    "Near copies": "NEAR_COPY_COLUMNS NEAR_COPIES",
    "Columns that `strategy": "JOINT_COLUMNS",
    "Candidates": "JOINT_PAIRED_COLUMNS",
    "Discoveries": "CONDITIONAL_ROWS CONDITIONAL_CELLS",
    "Stand-ins": "STAND_INS",
    "`sample_size`": "SIMULATED_ROWS SIMULATED_CELLS",
    "`independence_test`": "TARGETS",
    "`DriftMonitor`": "CLOSENESS_COLUMNS MONITOR_COLUMNS",
    "Pairs in": "CLOSENESS_CONDITIONS",
    "Classifiers in": "TREE_COLUMNS",
    "Copying in": "COPYING_ROWS",
    "Summaries": "MONITOR_CORRELATED_COLUMNS MONITOR_LEVELS_WITHIN "
    "MONITOR_NEW_CATEGORIES MONITOR_SEGMENTS MONITOR_SHARES_WITHIN",
    "Their columns": "MATCHED_COLUMNS MATCHED_CORRELATED_COLUMNS",
    "Rows of `shift_impact`": "MATCHED_TRAINING_ROWS",
    "Blame": "BLAMED_COLUMNS BLAMED_ROWS",
    "`DensityLevelSet`": "LEVEL_SET_ROWS",
    "`Shrinking": "CLASSIFIER_ROWS",
}
IN_WORDS = {
    10**6: "a million",
    10**7: "10 million",
    80_000_000: "80 million",
    10**9: "10⁹",
}


@pytest.mark.parametrize("name", [n for n in vars(_limits) if n.isupper()])
def test_page_gives_the_limit(name):
    (start,) = [start for start, names in ROWS.items() if name in names.split()]
    (row,) = [line for line in PAGE.splitlines() if line.startswith(f"| {start}")]
    for value in np.atleast_1d(getattr(_limits, name)).tolist():
        assert re.search(rf"(?<![\d,]){IN_WORDS.get(value, f'{value:,}')}(?!,?\d)", row)
