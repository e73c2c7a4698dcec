"""Two halves of scikit-learn's diabetes study, before and after one goes wrong."""

import numpy as np
from sklearn.datasets import load_diabetes

from sklearn_kscore import two_sample_test

data = load_diabetes(scaled=False)
# A structured array carries the column names without needing pandas.
patients = np.rec.fromarrays(data.data.T, names=data.feature_names)
a, b = patients[::2], patients[1::2].copy()

print("442 patients, split by odd and even rows")
print(two_sample_test(a, b, random_state=0))

b.age[:22] = -999
b.bp += 8
print("\nThe same, with a code for unknown ages and a gauge that reads high")
print(two_sample_test(a, b, random_state=0))
