"""
Samples on a Dask cluster
=========================

The rows stay on the workers.
"""

import dask.array as da
from distributed import Client, LocalCluster

from sklearn_kscore import two_sample_test

if __name__ == "__main__":
    rng = da.random.default_rng(0)
    a, b = (rng.normal(size=(40_000, 5), chunks=(10_000, 5)) for _ in range(2))
    b[:, 2] *= 1.1

    options = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster),
    ):
        result = two_sample_test(a, b, random_state=0)
        print(result)
        # The rows' scores are computed only when asked for, on the workers.
        print("Highest score:", result.sample_scores.max().compute().round(1))
