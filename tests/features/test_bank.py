"""The bank chooses slices without labels, and counts them for every question."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sklearn_kscore as ks
from sklearn_kscore._features import bank
from sklearn_kscore._features.slices.base import Family, Listed, Slice, Units
from sklearn_kscore._features.tallies import Tallied
from sklearn_kscore._input.reading.tables import read_table
from sklearn_kscore._sources.chunks import LocalSource


def mixed_table(n, rng):
    size = rng.lognormal(size=n)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.05, np.nan, size),
            "price": np.where(rng.random(n) < 0.02, -999, (100 * size + 5).round()),
            "depth": rng.normal(50, 10, n).round(1),
            "day": pd.Timestamp("2024")
            + pd.to_timedelta(rng.integers(999, size=n), "h"),
            "city": rng.choice(list("abcdef"), n),
        }
    )


@pytest.mark.parametrize("n_units", [1, 7, 200, 2000])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_counts_are_the_sums_of_each_rule_s_own_rows(n_units, is_weighted, rng):
    table = read_table(mixed_table(2000, rng))
    pilot = Tallied.of(table)
    rules = [entry.rule for entry in bank.choose_slices(pilot)]
    assert {type(rule) for rule in rules} == {k for k in bank.KINDS if k.kind != "text"}
    of_rows = np.arange(2000) % n_units
    weights = rng.random(2000) if is_weighted else None
    masks = pd.DataFrame(np.transpose([rule.rows(pilot.cells) for rule in rules]))
    expected = masks.mul(1 if weights is None else weights, 0).groupby(of_rows).sum()
    counts = bank.Bank(rules).totals(table, Units(of_rows, n_units, weights))
    assert_allclose(counts, expected, rtol=1e-4, atol=1e-4)


def test_a_column_s_slices_do_not_depend_on_its_block(rng):
    table = mixed_table(900, rng).drop(columns="city")

    def names(frame):
        read = read_table(frame)
        listed = bank.choose_slices(Tallied.of(read))
        return {e.rule.name(read.schema) for e in listed if not e.rule.is_costly}

    assert names(table) == set().union(*(names(table[[c]]) for c in table))


class EndsInThree(Slice):
    kind = "ending"

    @classmethod
    def choose(cls, pilot):
        return [Listed(cls((j,)), Family(1, 1)) for j in pilot.numbers]

    def rows(self, cells):
        return cells[self.subject] % 10 == 3

    def name(self, schema):
        return f"{schema.name(self.subject)} ends in 3"


def test_a_listed_kind_reaches_every_question(monkeypatch, rng):
    monkeypatch.setattr(bank, "KINDS", [*bank.KINDS, EndsInThree])
    a, b = rng.integers(10**6, size=(2, 3000, 2))
    b[::2, 1] = b[::2, 1] // 10 * 10 + 3
    monitor = ks.DriftMonitor(100, alpha=0.05, random_state=0).fit(a)
    for findings in (
        ks.two_sample_test(a[:300], b[:300], n_resamples=99, random_state=0).findings,
        ks.closeness_test(a, b, random_state=0).findings,
        monitor.scan(b[:100]).findings[0],
    ):
        assert findings[0].description.startswith("x1 ends in 3")
        assert np.array_equal(findings[0].mask(b), b[:, 1] % 10 == 3)


def test_a_large_table_is_read_four_times(monkeypatch, rng):
    """It is read for the pilot, the tallies, all sums, and the rows' scores."""
    passes, run = [], LocalSource._run
    monkeypatch.setattr(LocalSource, "_run", lambda *a: passes.append(1) or run(*a))
    a = rng.normal(size=(20_000, 2))
    assert not ks.two_sample_test(a, a[::-1], n_resamples=19, random_state=0).reject
    assert len(passes) == 4
