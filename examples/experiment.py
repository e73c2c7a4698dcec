"""
Plan an experiment, and analyse it
==================================

A simulated trial should show a fall in blood pressure of 12 points. A pilot says how
many patients it needs.
"""

import numpy as np
import pandas as pd

from sklearn_kscore import independence_test, sample_size, two_sample_test

rng = np.random.default_rng(0)


def patients(n):
    age = rng.integers(30, 80, n)
    pressure = (110 + 0.5 * age + rng.normal(0, 10, n)).round()
    return pd.DataFrame({"age": age, "pressure": pressure})


# Fewer resamples keep this example quick. The trial is then tested with as few.
test = {"n_resamples": 99, "random_state": 0}
plan = sample_size(patients(200), {"pressure": -12}, power=0.9, **test)
print(plan)
plan.plot()

# %%
# The trial is run at that size.
control, treated = patients(plan.n_rows), patients(plan.n_rows)
treated["pressure"] -= 12
print(two_sample_test(control, treated, names=("control", "treated"), **test))

# %%
# A later study records each patient's dose and recovery. Recovery follows age, and so
# does the pressure. Given age, only the dose tells more.
study = patients(300).assign(dose=rng.integers(5, 50, 300))
study["recovery"] = 50 - study.age / 3 + study.dose / 4 + rng.normal(0, 5, 300)
result = independence_test(study, "recovery", adjust_for="age", random_state=0)
print(result)
result.plot()
