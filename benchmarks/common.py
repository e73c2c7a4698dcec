"""What the benchmarks share: arguments, data files, repetitions and tables."""

import argparse
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

ALPHA = 0.05


def make_parser(doc, *, data=True):
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument(
        "--quick", action="store_true", help="a short check, no figures"
    )
    if data:
        parser.add_argument(
            "--data", type=Path, help="folder with the public data sets"
        )
    return parser


def data_file(folder, kind, name):
    """Find a file in `folder`/`kind`, or in `folder` itself."""
    for path in folder / kind / name, folder / name:
        if path.exists():
            return path
    raise SystemExit(f"{name} is in neither {folder / kind} nor {folder}.")


def gene_sets(folder):
    """Return {name: (X, y)} for every archive of gene data."""
    paths = sorted(folder.glob("gene/*.npz")) or sorted(folder.glob("*.npz"))
    if not paths:
        raise SystemExit(f"No .npz file is in {folder / 'gene'} or {folder}.")
    archives = {path.stem: np.load(path) for path in paths}
    return {name: (data["X"], data["y"]) for name, data in archives.items()}


def draw_rows(rng, X, y, labels=(0, 1), n=10):
    """Draw `n` distinct rows for each of two labels, which may be the same."""
    order = rng.permutation(len(y))
    first, second = (order[y[order] == label] for label in labels)
    return X[first[:n]], X[second[-n:]]


def _quietly(function, seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return function(np.random.default_rng(seed))


def repeat(function, repetitions, first=0):
    """Call `function` with generators seeded from `first` on, on all cores."""
    tasks = (delayed(_quietly)(function, first + i) for i in range(repetitions))
    return np.array(Parallel(n_jobs=-1)(tasks), dtype=float)


def mean_and_error(values):
    """Return the mean over the first axis, and its standard error."""
    values = np.asarray(values, dtype=float)
    return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))


def cells(values, digits=3):
    """Format each column's mean with its standard error."""
    means, errors = map(np.atleast_1d, mean_and_error(values))
    pairs = zip(means, errors, strict=True)
    return [f"{mean:.{digits}f} ± {error:.{digits}f}" for mean, error in pairs]


def best_time(function, repetitions):
    """Return the shortest of several run times, in seconds."""
    times = []
    for _ in range(repetitions):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def header(title, *names):
    """Start a Markdown table."""
    print(f"\n{title}\n")
    row(*names)
    row(*["---"] * len(names))


def row(*values):
    print("| " + " | ".join(map(str, values)) + " |", flush=True)


def peak_megabytes(function):
    """Return the most memory that a call allocates, as `tracemalloc` sees it."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
