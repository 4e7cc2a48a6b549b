"""Large-sample inference from the normal distribution. It does not import SciPy, which is slow to load."""

import math
from statistics import NormalDist

import numpy as np

from proxygap.tasks.common.arrays import Floats

ALPHA = 0.05  # the significance level of every interval and test


def compute_critical_z(alpha: float) -> float:
    """The z-score that a two-sided test at significance level `alpha` must exceed."""
    return NormalDist().inv_cdf(1 - alpha / 2)


CRITICAL_Z = compute_critical_z(ALPHA)


def compute_p_value(z: Floats) -> Floats:
    """The two-sided p-value of each non-negative z-score. NaN stays NaN."""
    values = z / math.sqrt(2)
    is_known = ~np.isnan(values)
    values[is_known] = np.fromiter(map(math.erfc, values[is_known].tolist()), float)
    return values


def compute_two_proportion_z(*, counts: Floats, totals: Floats) -> Floats:
    """The absolute z-score of the difference between two proportions `counts / totals`, with pooled variance.

    The two samples are on the first axis. The score is 0 where a sample is empty or the pooled proportion is 0 or 1.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        proportions = counts / totals
        pooled = counts.sum(axis=0) / totals.sum(axis=0)
        variance = pooled * (1 - pooled) * (1 / totals).sum(axis=0)
        return np.nan_to_num(np.abs(proportions[0] - proportions[1]) / np.sqrt(variance))
