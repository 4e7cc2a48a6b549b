"""Rates with each row assigned to one group: its reported group, or its most probable one.

They equal the rates of `SufficientStatistics` with probabilities of 0 and 1, but all thresholds share one pass.
Threshold k keeps the rows whose `exceeded_counts` is above k.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.estimators.rates import (
    Rates,
    VarianceEstimate,
    compute_variance,
    compute_variance_inflation,
)
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.stats.clustered_variance import IndicatorClusters
from proxygap.tasks.stats.grouped_sums import flag_repeated_keys, flag_run_starts, sum_by_key
from proxygap.tasks.stats.linear_algebra import divide_or_zero

Assigner = Callable[
    [SampleChunk], Sequence[Integers] | Integers
]  # returns each row's group and `exceeded_counts`


def assign_reported_groups(chunk: SampleChunk) -> tuple[Integers, Integers]:
    """An `Assigner` for one threshold, which keeps the rows that report a group."""
    return chunk.reported.clip(0), chunk.is_reported.view(np.int8)


def compute_reported_rates(sample: Sample, reference: int) -> Rates:
    """Each group's mean raw outcome among the rows that report it."""
    return compute_assigned_rates(sample, assign_reported_groups, 1, reference).select_threshold(0)


def compute_threshold_rates(sample: Sample, reference: int, thresholds: Sequence[float]) -> Rates:
    """Each group's mean raw outcome among the rows assigned to it. `thresholds` is ascending."""
    assign = partial(assign_groups, thresholds=thresholds)
    return compute_assigned_rates(sample.without_reported_groups, assign, len(thresholds), reference)


def find_most_probable_groups(probabilities: Floats) -> tuple[Integers, Floats]:
    """Each row's most probable group and its probability. A tie has probability 0, so no threshold keeps it."""
    maximum = probabilities.max(axis=0)
    is_maximum = (probabilities == maximum).view(np.int8)
    groups = (is_maximum * np.arange(len(probabilities), dtype=np.int8)[:, None]).max(axis=0)
    is_unique = is_maximum.sum(axis=0, dtype=np.int8) == 1
    return groups, np.where(is_unique, maximum, 0)


def count_exceeded_thresholds(values: Floats, thresholds: Sequence[float]) -> Integers:
    """The number of `thresholds` that each value is strictly above."""
    counts = np.zeros(len(values), np.min_scalar_type(len(thresholds)))
    for threshold in thresholds:
        counts += values > threshold
    return counts


def assign_groups(sample: SampleChunk, thresholds: Sequence[float]) -> Integers:
    """Each row's most probable group, and the number of `thresholds` that its probability exceeds: (2, rows)."""

    def assign_columns(probabilities: Floats) -> Integers:
        groups, maximum = find_most_probable_groups(probabilities)
        return np.array([groups, count_exceeded_thresholds(maximum, thresholds)])

    if sample.distinct_probabilities.shape[1] < len(sample.n):  # rows share their areas' probabilities
        return assign_columns(sample.distinct_probabilities).take(sample.probability_index, axis=1)
    return assign_columns(sample.group_probabilities)


def sum_retained_rows(
    sample: Sample, assign: Assigner, threshold_count: int
) -> tuple[Floats, Floats, Floats]:
    """The sums of `n`, `total` and `squares` over the rows kept, each as (thresholds, groups, segments)."""
    sums = sample.chunks.sum(
        lambda chunk: _sum_by_threshold(chunk.row_sums, threshold_count, chunk, *assign(chunk))
    )
    return sums[0], sums[1], sums[-1]


def _sum_by_threshold(
    columns: Sequence[Floats],
    threshold_count: int,
    sample: SampleChunk,
    groups: Integers,
    exceeded_counts: Integers,
) -> Floats:
    """The sums of each of `columns` over the rows kept, as (columns, thresholds, groups, segments)."""
    shape = threshold_count + 1, sample.group_count, sample.segment_count
    keys = (
        exceeded_counts.astype(np.intp) * sample.group_count + groups
    ) * sample.segment_count + sample.segment
    sums = np.array([sum_by_key(keys, column, math.prod(shape)).reshape(shape)[1:] for column in columns])
    for index in reversed(range(threshold_count - 1)):
        sums[:, index] += sums[:, index + 1]
    return sums


def compute_assigned_rates(sample: Sample, assign: Assigner, threshold_count: int, reference: int) -> Rates:
    """The mean outcome of the rows assigned to each group, as (groups, thresholds, segments)."""
    counts, totals, squares = sum_retained_rows(sample, assign, threshold_count)
    rates = divide_or_zero(totals, counts)
    outcome_variance = compute_variance(counts, totals, squares)
    if not sample.is_binary:
        pooled_variance = compute_variance(*np.sum([counts, totals, squares], axis=2, keepdims=True))
        outcome_variance += compute_variance_inflation(outcome_variance, pooled_variance)
    meat_diagonal, meat_reference = sample.chunks.sum(
        lambda chunk: _sum_score_products(reference, rates, chunk, *assign(chunk))
    )

    def build_variance_estimate(variance: Floats, covariance: Floats) -> VarianceEstimate:
        covariance[:, reference] = variance[:, reference]
        return VarianceEstimate(variance=variance.swapaxes(0, 1), covariance=covariance.swapaxes(0, 1))

    independent = build_variance_estimate(divide_or_zero(outcome_variance, counts), np.zeros_like(rates))
    clustered = build_variance_estimate(
        divide_or_zero(meat_diagonal, counts**2),
        divide_or_zero(meat_reference, counts * counts[:, [reference]]),
    )
    applications = counts.swapaxes(0, 1)
    return Rates.from_variances(
        [independent, clustered],
        applications=applications,
        rate=rates.swapaxes(0, 1),
        effective_size=applications,
        reference=reference,
    )


def _sum_score_products(
    reference: int, rates: Floats, sample: SampleChunk, groups: Integers, exceeded_counts: Integers
) -> Floats:
    """The diagonal of the clustered meat, and then its `reference` row, each with the shape of `rates`."""
    is_multi_row = flag_repeated_keys(flag_run_starts(sample.cluster))
    products = _sum_multi_row_products(
        sample.filter_rows(is_multi_row),
        groups[is_multi_row],
        exceeded_counts[is_multi_row],
        reference,
        rates,
    )
    if not is_multi_row.all():
        single_row_counts = np.where(is_multi_row, 0, exceeded_counts)
        products[0] += _sum_single_row_squares(sample, groups, single_row_counts, rates)
    return products


def _sum_single_row_squares(
    sample: SampleChunk, groups: Integers, exceeded_counts: Integers, rates: Floats
) -> Floats:
    """The squared scores of clusters of one row, which most of a lender's tracts are.

    A squared score is quadratic in the rate, so one pass over the rows serves every threshold.
    """
    multiplier = np.where(sample.is_unclustered, 1, sample.n)
    row_coefficients = [
        np.where(sample.is_unclustered, sample.squares, sample.total**2),
        sample.total * multiplier,
        sample.n * multiplier,
    ]
    constant, linear, quadratic = _sum_by_threshold(
        row_coefficients, len(rates), sample, groups, exceeded_counts
    )
    return constant - 2 * rates * linear + rates**2 * quadratic


def _sum_multi_row_products(
    sample: SampleChunk, groups: Integers, exceeded_counts: Integers, reference: int, rates: Floats
) -> Floats:
    """As `_sum_score_products`, for a `sample` with no unclustered row."""
    clusters = IndicatorClusters(
        cluster=sample.cluster,
        term=groups,
        term_count=sample.group_count,
        segment=sample.segment,
        segment_count=sample.segment_count,
    )
    reference_pairs = clusters.find_sibling_pairs(reference)
    counts, totals = np.zeros((2, clusters.pair_count))
    products = np.empty((2, *rates.shape))
    for index in reversed(range(len(rates))):  # each lower threshold adds rows
        added_rows = np.flatnonzero(exceeded_counts == index + 1)
        counts += clusters.sum_by_pair(sample.n, added_rows)
        totals += clusters.sum_by_pair(sample.total, added_rows)
        scores = totals - counts * clusters.expand_to_pairs(rates[index])
        products[0, index] = clusters.sum_products(scores, scores)
        products[1, index] = clusters.sum_products(scores, scores.take(reference_pairs))
    return products
