"""Set units aside for training, keeping groups and pairs whole."""

import numpy as np

from .._core.permutation.labelings import Design, ranks_within
from .._typing import Bools


def split_units(design: Design, test_size: float, rng: np.random.Generator) -> Bools:
    """Return which units are tested. The others train.

    A stratum with two or more units of every sample is divided between the two parts.
    Any other stratum goes to one part as a whole.
    """
    counts = design.counts
    quotas = np.clip(np.round(test_size * counts), 1, counts - 1)
    ranks = ranks_within(design.strata * design.n_classes + design.labels, rng)
    is_whole = counts.min(axis=1) < 2
    is_mixed = np.count_nonzero(counts, axis=1) > 1
    kinds = 2 * is_whole + is_mixed
    whole_quotas = np.round(test_size * np.bincount(kinds))[kinds]
    tested: Bools = np.where(
        is_whole[design.strata],
        (ranks_within(kinds, rng) < whole_quotas)[design.strata],
        ranks < quotas[design.strata, design.labels],
    )
    for part in tested, ~tested:
        if len(np.unique(design.labels[part])) < design.n_classes:
            raise ValueError(
                f"Cannot split with test_size={test_size} so that both parts hold "
                f"every sample: the samples have {counts.sum(axis=0).tolist()} rows "
                f"or groups, in {len(counts)} strata."
            )
    return tested
