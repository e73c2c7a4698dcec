"""Other ways to compare two data frames, for the benchmarks to run beside ours."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict


def pooled(a, b):
    table = pd.concat([a, b], ignore_index=True)
    text = table.select_dtypes(exclude="number").columns
    return table.astype(dict.fromkeys(text, "category")), np.arange(len(table)) >= len(
        a
    )


def standardised(a, b):
    """One-hot the text, fill empty cells with the mean, and scale every column."""
    X = pd.get_dummies(pooled(a, b)[0]).astype(float)
    X = ((X - X.mean()) / X.std()).fillna(0).to_numpy()
    return X[: len(a)], X[len(a) :]


def per_column(a, b):
    """Kolmogorov-Smirnov or chi-squared: Bonferroni's p, and the first column."""
    (table, in_b), pvalues = pooled(a, b), {}
    for name, column in table.items():
        if column.dtype == "category":
            counts = pd.crosstab(column.cat.codes, in_b)
            pvalues[name] = stats.chi2_contingency(counts).pvalue
        else:
            first, second = column[~in_b].dropna(), column[in_b].dropna()
            pvalues[name] = stats.ks_2samp(first, second, method="asymp").pvalue
    first = min(pvalues, key=pvalues.get)
    return min(pvalues[first] * len(pvalues), 1), first


def boosted_trees(a, b, rng):
    """Train on half of the rows, and rank-test the scores of the other half."""
    table, in_b = pooled(a, b)
    train = rng.permutation(len(table)) % 2 == 0
    model = HistGradientBoostingClassifier(random_state=0).fit(
        table[train], in_b[train]
    )
    scores, in_b = model.decision_function(table[~train]), in_b[~train]
    return stats.mannwhitneyu(scores[in_b], scores[~in_b], alternative="greater").pvalue


def boosted_effect(a, b):
    """Return 2 x cross-validated balanced accuracy - 1."""
    table, in_b = pooled(a, b)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = HistGradientBoostingClassifier(random_state=0)
    guesses = cross_val_predict(model, table, in_b, cv=folds)
    return guesses[in_b].mean() - guesses[~in_b].mean()


def energy(a, b, n_resamples, rng):
    import pted

    return pted.pted(a, b, permutations=n_resamples, two_tailed=False, rng=rng)


def mmd_fuse(a, b, n_resamples, rng):
    """The statistic of Biggs, Schrab and Gretton (2023), on ten bandwidths per kernel.

    It is a soft maximum of unbiased MMDs, each over the root mean square of its kernel.
    """
    rows, m, n = np.vstack([a, b]), len(a), len(b)
    labels = np.arange(m + n) >= m
    second = np.column_stack(
        [labels, *(rng.permutation(labels) for _ in range(n_resamples))]
    )
    second, values = second.astype(np.float32), []
    for metric, power in ("cityblock", 1), ("euclidean", 2):
        distances = cdist(rows, rows, metric).astype(np.float32)
        low, high = np.quantile(distances[distances > 0], [0.05, 0.95])
        for width in np.linspace(low / 2, 2 * high, 10, dtype=np.float32):
            kernel = np.exp(-np.minimum((distances / width) ** power / power, 40))
            np.fill_diagonal(kernel, 0)
            sums = kernel.sum(axis=0, dtype=np.float64)
            within_b = np.sum(second * (kernel @ second), axis=0, dtype=np.float64)
            across = sums @ second - within_b
            within_a = sums.sum() - within_b - 2 * across
            mmd = (
                within_a / (m * (m - 1))
                + within_b / (n * (n - 1))
                - 2 * across / (m * n)
            )
            fewer = min(m, n)
            values.append(mmd * fewer * (fewer - 1) / np.linalg.norm(kernel))
    statistics = logsumexp(values, axis=0)
    return np.mean(statistics >= statistics[0])
