"""Write tests/pickles/0.2.0-extras.pickle.gz: what that release's first file misses.

It stores a finding of every kind that has a mask, and monitors that watch every kind.
Run it with commit 3d78e8e installed.
"""

import gzip
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np

import sklearn_kscore as ks

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))
warnings.simplefilter("ignore", UserWarning)
rng = np.random.default_rng(0)


def draw(n):
    rows = np.empty((n, 5), dtype=object)
    rows[:, :3] = rng.normal(50, 10, size=(n, 3)).round(2)
    rows[:, 3] = (rows[:, 0] + rng.normal(size=n)).astype(float).round(2)
    rows[:, 4] = rng.choice(list("uvwx"), n)
    return rows


def spoiled(n):
    """Yield tables with one fault each."""
    tables = [draw(n) for _ in range(9)]
    value, empty, tail, middle, rounded, segment, relation, copies, unseen = tables
    part = slice(n // 6)
    value[part, 1], empty[part, 2], unseen[part, 4] = -999, None, "new"
    tail[part, 1] += 60
    middle[: n // 3, 1] = rng.uniform(48, 52, n // 3).round(2)
    rounded[: n // 3, 2] = rounded[: n // 3, 2].astype(float).round()
    segment[:, 1] += np.select([segment[:, 4] == c for c in "uv"], [12, -12])
    relation[part, 3] = rng.permutation(relation[part, 3])
    copies[part] = copies[-1 : -1 - n // 6 : -1]
    return tables


if __name__ == "__main__":
    from test_pickles import answer

    pairs, kinds = [], set()
    for b in spoiled(400):
        for finding in ks.two_sample_test(draw(400), b, random_state=0).findings:
            if finding.shares and finding.kind not in kinds:
                kinds.add(finding.kind)
                pairs.append((finding, b[:150] if finding.kind != "copies" else b))
    monitor = ks.DriftMonitor(60, alpha=0.1, random_state=0).fit(draw(1200))
    new = np.vstack([*spoiled(60), draw(120)])
    report = monitor.scan(new)
    pairs += [(monitor, new), (report, new)]
    pairs += [(f, new) for window in report.findings for f in window if f.shares]
    print(sorted({thing.kind for thing, _ in pairs if isinstance(thing, ks.Finding)}))
    entries = [(thing, rows, answer(thing, rows)) for thing, rows in pairs]
    with (TESTS / "pickles" / "0.2.0-extras.pickle.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(entries, protocol=5), mtime=0))
