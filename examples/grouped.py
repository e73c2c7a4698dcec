"""
Grouped and paired rows
=======================

Repeated visits cause false alarms, and pairs hide an effect, unless the test knows of
them. It finds them by a column of IDs. These arrays have none, so it is told.
"""

import numpy as np

from sklearn_kscore import two_sample_test

rng = np.random.default_rng(0)

# Twelve patients with twenty visits each. The two arms do not differ.
patient = np.repeat(np.arange(12), 20)
visits = rng.normal(size=(12, 3))[patient] + rng.normal(size=(240, 3))
arms = visits[:120], visits[120:]
naive = two_sample_test(*arms, design=None, random_state=0)
print("Visits, wrongly independent:", naive.pvalue)
grouped = two_sample_test(*arms, groups=patient, random_state=0)
print("Visits, grouped:", round(grouped.pvalue, 3))

# Forty patients before and after a treatment with a small effect.
before = 5 * rng.normal(size=(40, 3))
after = before + rng.normal(1, 1, size=(40, 3))
pairs = np.tile(np.arange(40), 2)
print("Treatment, unpaired:", two_sample_test(before, after, random_state=0).pvalue)
paired = two_sample_test(before, after, strata=pairs, random_state=0)
print("Treatment, paired:", paired.pvalue)
paired.plot()
