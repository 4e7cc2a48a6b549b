"""Decompose an estimator's backtest error. Each component is an error in the gap, of shape (groups, segments)."""

from collections.abc import Sequence

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.assignment import assign_groups, assign_reported_groups, sum_retained_rows
from proxygap.tasks.estimators.gaps import EstimateArrays
from proxygap.tasks.estimators.probability_bins import PROBABILITY_BIN_COUNT, assign_probability_bins
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.stats.grouped_sums import sum_by_key
from proxygap.tasks.stats.linear_algebra import divide_or_zero


def decompose_weighted_error(labeled: Sample, error: Floats, reference: int) -> EstimateArrays:
    """Split `error` into Chen et al.'s within-area covariance of group and outcome, and miscalibration.

    The intermediate quantity is the group's rate if each member had the mean outcome of their probability bin.
    """
    _, n, total, *_ = labeled.without_reported_groups.bin_sums

    def count_members_by_bin(chunk: SampleChunk) -> Floats:
        group = chunk.reported.astype(np.intp)
        bin_index = assign_probability_bins(
            chunk.distinct_probabilities.take(
                group * chunk.distinct_probabilities.shape[1] + chunk.probability_index
            )
        )
        return sum_by_key(
            (group * chunk.segment_count + chunk.segment) * PROBABILITY_BIN_COUNT + bin_index, chunk.n, n.size
        )

    member_counts = labeled.chunks.sum(count_members_by_bin).reshape(n.shape)
    bin_mean_rates = divide_or_zero(
        (member_counts * divide_or_zero(total, n)).sum(axis=2), member_counts.sum(axis=2)
    )
    within_place = _compute_gap_error(bin_mean_rates - _compute_group_means(labeled), error, reference)
    return {"within_place": within_place, "miscalibration": error - within_place}


def decompose_threshold_error(
    labeled: Sample, thresholds: Sequence[float], errors: Sequence[Floats], reference: int
) -> list[EstimateArrays]:
    """Split each of `errors` into the effects of dropped and of misassigned applications.

    The intermediate quantity is the group's reported rate among the rows that the threshold retains.
    """
    n, total, _ = sum_retained_rows(
        labeled, lambda chunk: (chunk.reported, assign_groups(chunk, thresholds)[1]), len(thresholds)
    )
    rate_errors = np.where(n > 0, divide_or_zero(total, n) - _compute_group_means(labeled), 0)
    components = []
    for rate_error, error in zip(rate_errors, errors, strict=True):
        dropped = _compute_gap_error(rate_error, error, reference)
        components.append({"dropped": dropped, "misassigned": error - dropped})
    return components


def _compute_group_means(labeled: Sample) -> Floats:
    """Of the sample's values. For an adjusted outcome these are residuals, whose mean is not the reported rate."""
    counts, totals, _ = sum_retained_rows(labeled, assign_reported_groups, 1)
    return divide_or_zero(totals[0], counts[0])


def _compute_gap_error(rate_error: Floats, total_error: Floats, reference: int) -> Floats:
    """The error in gaps that `rate_error` causes; NaN where `total_error` is suppressed."""
    return np.where(np.isnan(total_error), np.nan, rate_error[reference] - rate_error)
