"""A few runs of `fuzz.py`, which says how to make many more."""

import fuzz
import pytest


@pytest.mark.parametrize("seed", range(2 * len(fuzz.ENTRY_POINTS)))
def test_random_table_gives_a_result_or_a_plain_error(seed):
    fuzz.run(seed, plots=0.1)
