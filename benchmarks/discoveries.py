"""Which columns matter given the others: false discoveries and power.

The targets are planted in real tables, so it is known which columns matter. Every other
column is useless given those, however closely it follows them. A method reports sets of
columns, each a claim that one of its members matters. A set without a planted column is
a false discovery. A true set of m columns earns 1/m, so that naming one column is worth
more than naming a crowd.
"""

import time
from functools import partial

import numpy as np
import pandas as pd
from common import cells, data_file, header, make_parser, peak_megabytes, repeat, row
from scipy import sparse, special
from scipy.stats import false_discovery_control
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import KFold

from sklearn_kscore import LearnedKernelRegressor, MinimumRiskSelector

RATE = 0.1
ARRAYS = "vehicle", "spambase", "optdigits", "ionosphere"
FILES = {"lending_club": "Class", "cardio": "outlier"}
# These tables played no part in the method's design.
OTHER_ARRAYS = "texture", "segment", "bands"
OTHER_FILES = {"wine_red_white": [], "diamonds": [], "flights": []}


def load(folder, arrays, files):
    tables = {}
    for name in arrays:
        X = np.load(data_file(folder, "projection", f"{name}.npz"))["X"]
        tables[name] = pd.DataFrame(X.astype(float)).add_prefix("x")
    for name, dropped in files.items():
        table = pd.read_csv(data_file(folder, "extra", f"{name}.csv.gz"))
        tables[name] = table.drop(columns=dropped).dropna()
    return tables


def smooth(z):
    product = np.tanh(z[4]) * np.tanh(z[5])
    return [z[0], np.tanh(2 * z[1]), -np.maximum(z[2], 0), np.abs(z[3]), product]


def steps(z):
    stripes, signs = np.floor(2 * z[3]) % 2, np.sign(z[4]) * np.sign(z[5])
    return [z[0] > 0.7, np.sin(3 * z[1]), np.abs(z[2]) < 0.5, stripes, signs]


def corners(z):
    corner, wave = (z[1] > 0) & (z[2] > 0.3), np.sin(2 * z[5]) * (z[3] > 0)
    return [np.cos(4 * z[0]), corner, np.maximum(z[3], z[4]), wave, z[0] * z[1]]


def scores(frame):
    return special.ndtri((frame.rank().to_numpy() - 0.5) / len(frame)).T


def target(terms, rng, binary):
    terms = np.array(terms, dtype=float)
    signal = (terms / terms.std(axis=1, keepdims=True)).sum(axis=0)
    y = signal + rng.normal(size=len(signal)) * (1.2 if binary else 2)
    return (y > np.median(y)).astype(int) if binary else y


def choose(table, rng, rows, count):
    """Return some rows, and the names of `count` columns with many values."""
    X = table.iloc[rng.permutation(len(table))[:rows]].reset_index(drop=True)
    varied = [
        name
        for name, column in X.select_dtypes("number").items()
        if column.nunique() >= 8 and column.value_counts(normalize=True).iloc[0] < 0.8
    ]
    return X, [str(name) for name in rng.choice(varied, count, replace=False)]


def plant(table, rng, binary, effects=smooth, rows=700):
    """Return X, y and the names of the columns that y depends on."""
    X, planted = choose(table, rng, rows, 6)
    return X, target(effects(scores(X[planted])), rng, binary), planted


def with_category(table, rng, binary):
    X, planted = choose(table, rng, 700, 6)
    z = scores(X[planted])
    codes = rng.permutation(12)[(X[planted[0]].rank() * 11.99 / len(X)).astype(int)]
    X[planted[0]] = np.char.add("kind ", codes.astype(str))
    terms = [rng.normal(size=12)[codes], *smooth(z)[1:]]
    return X, target(terms, rng, binary), planted


def with_empty_cells(table, rng, binary):
    """A fifth of the cells are empty, and y depends on what is left."""
    X, planted = choose(table, rng, 700, 6)
    X = X.mask(rng.random(X.shape) < 0.2)
    z = np.nan_to_num(
        special.ndtri(X[planted].rank(pct=True).to_numpy().T - 0.5 / len(X))
    )
    return X, target(smooth(z), rng, binary), planted


def twenty_planted(table, rng, binary):
    X, planted = choose(table, rng, 700, 20)
    z = scores(X[planted])
    terms = [smooth([column] * 6)[k % 4] for k, column in enumerate(z)]
    return X, target(terms, rng, binary), planted


def chained(rng, rows, columns, correlation=0.8):
    """Return normal columns, each of which follows the one before it."""
    X = rng.normal(size=(columns, rows))
    for j in range(1, columns):
        X[j] = correlation * X[j - 1] + np.sqrt(1 - correlation**2) * X[j]
    return pd.DataFrame(X.T).add_prefix("x")


def wide(rng, binary):
    X, planted = choose(chained(rng, 200, 5000), rng, 200, 3)
    return X, target(scores(X[planted]), rng, binary), planted


def long(table, rng, binary):
    X, planted = choose(table, rng, 50_000, 3)
    z = scores(X[planted])
    return X, target([np.abs(z[0]), z[1] > 0.7, z[1] * z[2]], rng, binary), planted


def derived(rng, binary):
    """Useless columns are noisy functions of the causes."""
    X = chained(rng, 50_000, 20)
    z = X.to_numpy().T[:12:2]
    forms = z[0] * z[1], z[2] / (1 + z[3] ** 2), np.max(z, axis=0), z.sum(axis=0), z[4]
    for k, form in enumerate(forms):
        X[f"derived {k}"] = form + 0.1 * rng.normal(size=len(X))
    return X, target(corners(z), rng, binary), list(X.columns[:12:2])


def totals(rng, binary, count=12):
    """Useless columns follow the sum and the length of many weak causes."""
    X = pd.DataFrame(rng.normal(size=(700, count + 18))).add_prefix("x")
    causes = X.iloc[:, :count]
    total, length = causes.sum(axis=1), np.linalg.norm(causes, axis=1)
    X["sum"] = total + rng.normal(size=700)
    X["length"] = length + 0.2 * rng.normal(size=700)
    y = total + length + 2.3 * np.sqrt(count) * rng.normal(size=700)
    return X, y > y.median() if binary else y, list(causes)


def noisy_copies(rng, binary):
    """Each of three causes has five copies, which correlate 0.9 to 0.999 with it."""
    causes = rng.normal(size=(700, 3))
    noise = rng.normal(size=(700, 18)) * np.tile([0, 0.05, 0.1, 0.15, 0.3, 0.5], 3)
    X = pd.DataFrame(causes.repeat(6, axis=1) + noise).add_prefix("x")
    X = X[rng.permutation(X.columns)]
    return X, target(causes.T, rng, binary), ["x0", "x6", "x12"]


def uneven_noise(table, rng, binary):
    X, planted = choose(table, rng, 700, 6)
    z = scores(X[planted])
    y = np.exp(z[0] / 2) * (np.sum(smooth(z), axis=0) + rng.standard_t(2, len(X)))
    return X, y > np.quantile(y, 0.9) if binary else y, planted


def oversampled(table, rng, binary):
    X, y, planted = plant(table, rng, False)
    is_rare = y > np.quantile(y, 0.9)
    rows = np.r_[: len(y), rng.choice(np.flatnonzero(is_rare), len(y))]
    return X.iloc[rows], is_rare[rows] if binary else y[rows], planted


def visits(rng, binary):
    """A hundred patients come eight times. Half of the columns never change."""
    patient = np.arange(100).repeat(8)
    lasting = rng.normal(size=(100, 10))[patient]
    X = pd.DataFrame(np.c_[lasting, rng.normal(size=(800, 10))]).add_prefix("x")
    y = X.x0 + X.x10 + rng.normal(size=100)[patient] + rng.normal(size=800)
    return X.assign(patient=patient), y > 0 if binary else y, ["x0", "x10"]


def counts(rng, binary):
    X = rng.poisson(rng.gamma(1, 0.1, 300) * rng.gamma(2, 0.5, (2000, 1)))
    planted = np.argsort(-X.sum(axis=0))[rng.choice(100, 6, replace=False)]
    y = target(X[:, planted].T > 0, rng, binary)
    return sparse.csr_array(X), y, planted.tolist()


def ours(X, y, control="fdr", alpha=RATE):
    selector = MinimumRiskSelector(
        "auto", strategy="joint", control=control, alpha=alpha
    )
    return [[name, *others] for name, others in selector.fit(X, y).stand_ins_.items()]


def as_numbers(X):
    text = X.select_dtypes(exclude="number")
    return X.assign(**{c: pd.factorize(text[c])[0] for c in text}).to_numpy(float)


def hidimstat(X, y):
    from hidimstat import CFICV

    trees = HistGradientBoostingRegressor(random_state=0)
    folds = KFold(5, shuffle=True, random_state=0)
    method = CFICV(trees, folds, n_permutations=10, feature_types="continuous")
    method.fit_importance(as_numbers(X), y * 1.0)
    pvalues = false_discovery_control(np.nan_to_num(method.pvalues_, nan=1))
    return [[name] for name in X.columns[pvalues <= RATE]]


def knockpy(X, y):
    """Knockoffs need ten discoveries at a rate of 0.1, so they get 0.2."""
    from knockpy import KnockoffFilter

    numbers = as_numbers(X)
    varies = numbers.std(axis=0) > 0
    numbers = (numbers - numbers.mean(axis=0))[:, varies] / numbers.std(axis=0)[varies]
    method = KnockoffFilter(ksampler="gaussian", fstat="randomforest")
    chosen = method.forward(X=numbers, y=y * 1.0, fdr=2 * RATE) > 0
    return [[name] for name in X.columns[varies][chosen]]


def boruta(X, y):
    from boruta import BorutaPy

    forest = RandomForestRegressor(max_depth=5, max_features="sqrt")
    method = BorutaPy(forest, n_estimators=100, max_iter=30, random_state=0)
    return [[name] for name in X.columns[method.fit(as_numbers(X), y * 1.0).support_]]


PEERS = {"hidimstat": hidimstat, "knockpy, at 0.2": knockpy, "Boruta": boruta}


def judge(discover, problem, rng):
    """Return the false share, the power, the seconds, and whether any is false."""
    X, y, planted = problem(rng, rng.bit_generator.seed_seq.entropy % 2 == 1)
    start = time.process_time()
    claims = list(map(set, discover(X, y)))
    seconds = time.process_time() - start
    n_false = sum(claim.isdisjoint(planted) for claim in claims)
    earned = [max((1 / len(c) for c in claims if j in c), default=0) for j in planted]
    return n_false / max(len(claims), 1), np.mean(earned), seconds, n_false > 0


def measure(discover, problems, draws):
    """Run each problem `draws` times, with classes and with a quantity in turn."""
    runs = (partial(judge, discover, problem) for problem in problems)
    return np.vstack([repeat(run, draws, 1000 * k) for k, run in enumerate(runs)])


def on(tables, problem, **options):
    return [partial(problem, table, **options) for table in tables]


def compare(tables, draws, peers):
    header("Beside peers", "Effects", "Method", "False share", "Power", "Seconds")
    for effects in smooth, steps, corners:
        problems = on(tables.values(), plant, effects=effects)
        for name, discover in {"Ours": ours, **peers}.items():
            found = measure(discover, problems, draws if name == "Ours" else 2)
            row(effects.__name__, name, *cells(found[:, :3], 2))


def harder(tables, others, draws):
    header("Harder cases", "Case", "Runs", "False share", "Power", "Any false, fwe")
    every = tables.values()
    large = [tables["spambase"], tables["optdigits"], tables["ionosphere"]]
    tall = [others.pop("diamonds"), others.pop("flights")]
    cases = {
        "Smooth effects": on(every, plant),
        "Other tables": on(others.values(), plant),
        "Other tables, steps": on(others.values(), plant, effects=steps),
        "A planted category": on(every, with_category),
        "Empty cells": on(every, with_empty_cells),
        "20 planted columns": on(large[1:], twenty_planted) * 3,
        "200 × 5,000": [wide] * 3,
        "20,000 and 50,000 real rows": on(tall, long),
        "50,000 rows, derived columns": [derived],
        "100 rows": on(every, plant, rows=100),
        "30 rows": on([tables["vehicle"], tables["ionosphere"]], plant, rows=30) * 3,
        "Totals of weak causes": [totals, partial(totals, count=60)] * 3,
        "Noisy copies": [noisy_copies] * 6,
        "Uneven, heavy noise": on(every, uneven_noise),
        "Oversampled": on(every, oversampled),
        "Visits with an ID": [visits] * 6,
        "Sparse counts": [counts] * 3,
    }
    for name, problems in cases.items():
        count = max(draws // 2, 2) if "50,000" in name else draws
        found = measure(ours, problems, count)
        strict = measure(partial(ours, control="fwe", alpha=0.05), problems, count)
        row(name, len(found), *cells(np.c_[found[:, :2], strict[:, 3]], 2))


def size(rows):
    rng = np.random.default_rng(0)
    X, y, _ = plant(chained(rng, rows, 100), rng, False, rows=rows)
    header(f"{rows:,} × 100", "Call", "Seconds", "MB")
    calls = {"Discoveries": ours, "One learned fit": LearnedKernelRegressor().fit}
    for name, call in calls.items():
        start = time.process_time()
        call(X, y)
        seconds = time.process_time() - start
        row(name, f"{seconds:.1f}", f"{peak_megabytes(partial(call, X, y)):.0f}")


def main():
    parser = make_parser(__doc__)
    parts = "peers", "harder", "size"
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--draws", type=int, default=10, help="for each table")
    args = parser.parse_args()
    if args.quick or args.data is None:
        compare({"chained": chained(np.random.default_rng(0), 300, 8)}, 2, {})
        return size(1000 if args.quick else 100_000)
    tables = load(args.data, ARRAYS, FILES)
    if "peers" in args.only:
        compare(tables, args.draws, PEERS)
    if "harder" in args.only:
        harder(tables, load(args.data, OTHER_ARRAYS, OTHER_FILES), args.draws)
    if "size" in args.only:
        size(100_000)


if __name__ == "__main__":
    main()
