"""How ordinary windows vary, and how unusual another one is among them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, xlogy

from .._storage import stored
from .._typing import Bools, Floats, Ints
from .summaries import Summaries

# The figures here are empirical, and were chosen on benchmarks/monitor.py.
# A summary follows a t distribution. Its degrees of freedom fall as its overdispersion
# grows, because a summary that varies beyond chance also has heavier tails.
_STEADY_DF, _OVERDISPERSED_DF, _FALL = 30, 2, 8
# At most this share of a history is set aside, for this much evidence of a fault.
MOST_BAD, BAD_EVIDENCE = 0.1, 14
# Without its outer tenth, a normal sample has this share of its variance.
TRIMMED_VARIANCE = 0.62
# This share of the highest past scores gives the scale of the tail beyond them.
_TAIL_SHARE = 0.2


def deviations(values: Floats, sizes: Floats, means: Floats, n_counts: int) -> Floats:
    """Return how far each window's summaries are from `means`, in units of chance."""
    n, p = sizes[:, None], means[..., :n_counts]
    k = values[:, :n_counts].astype(np.float64)
    deviance = 2 * (xlogy(k, k / (n * p)) + xlogy(n - k, (n - k) / (n * (1 - p))))
    roots = np.sign(k - n * p) * np.sqrt(np.maximum(deviance, 0))
    return np.hstack(
        [roots, (values[:, n_counts:] - means[..., n_counts:]) * np.sqrt(n)]
    )


def _means(values: Floats, sizes: Floats, n_counts: int, *, leave_out: bool) -> Floats:
    """Return the pooled shares and means: of all windows, or of the others for each."""
    totals = values.astype(np.float64)
    totals[:, n_counts:] *= sizes[:, None]
    rows = sizes.sum() - (sizes[:, None] if leave_out else 0)
    totals = totals.sum(axis=0) - (totals if leave_out else 0)
    totals[..., :n_counts] = (totals[..., :n_counts] + 0.5) * rows / (rows + 1)
    return np.asarray(totals / rows)


def _standardise(
    summaries: Summaries,
    gaps: Floats,
    variances: Floats,
    relative_sizes: Floats,
    n_others: int,
) -> tuple[Floats, Floats]:
    """Return z-scores and their evidence. Excess variance grows with the rows."""
    excess = np.maximum(variances - 1, 0)
    z = gaps / np.sqrt(1 + excess * relative_sizes[:, None])
    dispersion = np.maximum(variances, variances[..., summaries.leaders]).clip(0)
    df = _OVERDISPERSED_DF + min(_STEADY_DF, n_others) / (1 + _FALL * dispersion)
    return z, (df + 1) / 2 * np.log1p(z**2 / df)


@stored("Baseline")
@dataclass(frozen=True)
class Baseline:
    """The summaries' centres and variances, and the past windows' ordered `scores`.

    Only monitors that release 0.2.0 fitted have this. Later ones have a `Forecast`.
    """

    means: Floats
    centres: Floats
    variances: Floats
    size: float
    scores: Floats

    @classmethod
    def of(
        cls, summaries: Summaries, values: Floats, sizes: Floats
    ) -> tuple["Baseline", Floats]:
        """Score each past window among the others. Also return their z-scores."""
        n, n_counts = len(sizes), summaries.n_counts
        x = deviations(
            values, sizes, _means(values, sizes, n_counts, leave_out=True), n_counts
        )
        centres, variances = x.mean(axis=0), x.var(axis=0, ddof=1)
        gaps = (x - centres) * n / (n - 1)
        others = (variances * (n - 1) - gaps**2 * (n - 1) / n) / (n - 2)
        z, evidence = _standardise(summaries, gaps, others, sizes / sizes.mean(), n - 1)
        scores = np.sort(logsumexp(evidence + summaries.log_priors, axis=1))
        means = _means(values, sizes, n_counts, leave_out=False)
        return cls(means, centres, variances, float(sizes.mean()), scores), z

    def judge(
        self, summaries: Summaries, values: Floats, size: int
    ) -> tuple[Floats, Floats]:
        """Return a new window's z-scores, and each summary's evidence."""
        sizes = np.array([size], dtype=np.float64)
        gaps = (
            deviations(values[None], sizes, self.means, summaries.n_counts)
            - self.centres
        )
        z, evidence = _standardise(
            summaries, gaps, self.variances, sizes / self.size, len(self.scores)
        )
        return z[0], evidence[0] + summaries.log_priors


def tail_pvalue(scores: Floats, score: float) -> float:
    """Rank a score among ordered ones. Beyond them, follow an exponential tail."""
    n = len(scores)
    if score <= scores[-1] + 1e-9:
        return float((n + 1 - np.searchsorted(scores, score - 1e-9)) / (n + 1))
    top = scores[-max(int(_TAIL_SHARE * n), 4) - 1 :]
    # The chance of a log Bayes factor falls by at most a factor of e per unit.
    scale = max(float(np.mean(top[1:] - top[0])), 1)
    return float(np.exp(max((scores[-1] - score) / scale, -500)) / (n + 1))


def bad_windows(
    summaries: Summaries, values: Floats, sizes: Floats
) -> tuple[Bools, Ints]:
    """Mark the past windows that break a steady summary, and give each window's worst.

    Each summary's own worst windows are left out of its centre and variance, so that
    several with one fault do not hide each other.
    """
    n, n_counts = len(sizes), summaries.n_counts
    n_bad = max(int(MOST_BAD * n), 1)
    x = deviations(
        values, sizes, _means(values, sizes, n_counts, leave_out=False), n_counts
    )
    distances = np.abs(x - np.median(x, axis=0))
    is_kept = distances <= np.partition(distances, n - n_bad - 1, axis=0)[n - n_bad - 1]
    totals = np.hstack(
        [values[:, :n_counts] + 0.5 / n, values[:, n_counts:] * sizes[:, None]]
    )
    means = (totals * is_kept).sum(axis=0) / ((sizes + 1 / n) @ is_kept)
    x = deviations(values, sizes, means, n_counts)
    x -= x.mean(axis=0, where=is_kept)
    variances = x.var(axis=0, where=is_kept) / TRIMMED_VARIANCE
    evidence = _standardise(summaries, x, variances, sizes / sizes.mean(), n - n_bad)[1]
    evidence += summaries.log_priors
    scores = evidence.max(axis=1)
    least = max(BAD_EVIDENCE, np.sort(scores)[-n_bad - 1] + 3)
    return scores > least, evidence.argmax(axis=1)
