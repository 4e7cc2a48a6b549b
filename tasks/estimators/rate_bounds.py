"""Bounds on group rates, with no assumption about group and outcome within an area (Kallus, Mao and Zhou)."""

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.rates import SufficientStatistics
from proxygap.tasks.estimators.sample import Sample
from proxygap.tasks.stats.linear_algebra import divide_or_zero
from proxygap.tasks.stats.normal import CRITICAL_Z


def compute_rate_bounds(sample: Sample, statistics: SufficientStatistics) -> tuple[Floats, Floats]:
    """The lowest and highest possible rate of each group, widened by sampling error, as (segments, groups)."""
    members, counts, totals, *squares = sample.bin_sums
    if sample.is_binary:  # the group has as many of a bin's zeros as possible, or as many of its ones
        min_totals, max_totals = (members - (counts - totals)).clip(0), np.minimum(members, totals)
    else:  # the Cauchy-Schwarz limit on the deviation of a subset's total
        means = divide_or_zero(totals, counts)
        variances = divide_or_zero(squares[0], counts) - means**2
        max_deviation = np.sqrt((variances * members * (counts - members)).clip(0))
        min_totals, max_totals = members * means - max_deviation, members * means + max_deviation
    sampling_margin = CRITICAL_Z * np.sqrt(divide_or_zero(statistics.group_variance, statistics.applications))
    low = divide_or_zero(min_totals.sum(axis=2).T, statistics.applications) - sampling_margin
    high = divide_or_zero(max_totals.sum(axis=2).T, statistics.applications) + sampling_margin
    return (low.clip(0), high.clip(max=1)) if sample.is_binary else (low, high)


def compute_bounds(
    sample: Sample, statistics: SufficientStatistics, reference: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """The lower and upper limits of the rates, and then of the gaps, each as (segments, groups)."""
    low, high = compute_rate_bounds(sample, statistics)
    gap_low, gap_high = low[:, [reference]] - high, high[:, [reference]] - low
    if not sample.adjustment:
        return low, high, gap_low, gap_high
    # Those are bounds on mean residuals, which lie around the residuals' own gap.
    means = divide_or_zero(statistics.total, statistics.applications)
    center = means[:, [reference]] - means
    gap_low, gap_high = (
        (end - center) * statistics.bound_scale - statistics.rate for end in (gap_low, gap_high)
    )
    return -gap_high, -gap_low, gap_low, gap_high
