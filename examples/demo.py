"""Do the two sexes in scikit-learn's diabetes study differ, and in what?"""

import numpy as np
from sklearn.datasets import load_diabetes

from sklearn_kscore import two_sample_test

data = load_diabetes(scaled=False)
# A structured array carries the column names without needing pandas.
table = np.rec.fromarrays(data.data.T, names=data.feature_names)
measures = table[[name for name in data.feature_names if name != "sex"]]

print("442 patients, split by sex")
print(
    two_sample_test(measures[table.sex == 1], measures[table.sex == 2], random_state=0)
)

print("\nThe same patients, split by odd and even rows")
print(two_sample_test(measures[::2], measures[1::2], random_state=0))
