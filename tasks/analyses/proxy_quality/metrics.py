"""Classification and calibration metrics of the group probabilities, on rows whose group is reported."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.assignment import assign_groups
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.stats.grouped_sums import flag_run_starts, sum_by_key
from proxygap.tasks.stats.summaries import MAX_EXACT_KEYS, KeyedSums, truncate_significand

BAND_COUNT = 10
QUANTIZATION_STEPS = 2**36  # probabilities that differ by rounding error are tied
ROUNDED_BITS = 8  # kept of each probability for the AUC, if there are too many distinct ones to count


@dataclass(frozen=True, kw_only=True)
class QualityMetrics:
    """One group's figures in the table `proxy_quality`, which defines them."""

    support: float
    precision: float
    recall: float
    f1: float
    auc: float
    calibration_error: float
    predicted_share: float
    actual_share: float


@dataclass(frozen=True, kw_only=True)
class CalibrationBand:
    """One band's figures in the table `calibration`, which defines them."""

    band_low: float
    band_high: float
    applications: float
    predicted_share: float
    actual_share: float


def measure_proxy_quality(labeled: Sample) -> Iterator[tuple[QualityMetrics, list[CalibrationBand]]]:
    """For each group, its metrics and its non-empty calibration bands.

    `labeled` is one segment, and each of its rows has a reported group.
    """
    is_rounded = labeled.has_person_probabilities and labeled.totals.applications.sum() > MAX_EXACT_KEYS
    group_sums = labeled.chunks.sum(partial(_sum_group_counts, is_rounded=is_rounded))
    for (true_positives, predicted_positives), band_sums, by_probability in group_sums:
        band_sizes, predicted, actual = band_sums
        support = actual.sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            metrics = QualityMetrics(
                support=support,
                precision=true_positives / predicted_positives,
                recall=true_positives / support,
                f1=2 * true_positives / (predicted_positives + support),
                auc=_compute_auc(*by_probability.sums),
                calibration_error=np.abs(predicted - actual).sum() / band_sizes.sum(),
                predicted_share=predicted.sum() / band_sizes.sum(),
                actual_share=support / band_sizes.sum(),
            )
        bands = [
            CalibrationBand(
                band_low=index / BAND_COUNT,
                band_high=(index + 1) / BAND_COUNT,
                applications=size,
                predicted_share=predicted[index] / size,
                actual_share=actual[index] / size,
            )
            for index, size in enumerate(band_sizes)
            if size
        ]
        yield metrics, bands


def _sum_group_counts(labeled: SampleChunk, *, is_rounded: bool) -> list[tuple[Floats, Floats, KeyedSums]]:
    """For each group, its true and predicted positives, its sums by band, and its members and others by probability."""
    unlabeled, group_sums = labeled.without_reported_groups, []
    weights, round_keys = unlabeled.n, partial(truncate_significand, bit_count=ROUNDED_BITS)
    unlabeled_index = np.cumsum(flag_run_starts(labeled.cluster, labeled.probability_index)) - 1
    assigned_group, is_assigned = assign_groups(unlabeled, [0])
    for group, probabilities in enumerate(unlabeled.group_probabilities):
        member_counts = sum_by_key(unlabeled_index, labeled.n * (labeled.reported == group), 0)
        is_predicted = (assigned_group == group) * is_assigned
        band_index = np.minimum((probabilities * BAND_COUNT).astype(np.intp), BAND_COUNT - 1)
        band_sums = [
            sum_by_key(band_index, values, BAND_COUNT)
            for values in (weights, probabilities * weights, member_counts)
        ]
        keys = np.floor(probabilities * QUANTIZATION_STEPS)
        by_probability = KeyedSums.from_rows(
            round_keys(keys) if is_rounded else keys,
            member_counts,
            weights - member_counts,
            round_keys=round_keys,
        )
        positives = np.array([member_counts @ is_predicted, weights @ is_predicted])
        group_sums.append((positives, np.array(band_sums), by_probability))
    return group_sums


def _compute_auc(members: Floats, nonmembers: Floats) -> float:
    """The probability that a member is scored above a non-member, from counts by ascending score. A tie counts half."""
    return (members * (np.cumsum(nonmembers) - nonmembers / 2)).sum() / (members.sum() * nonmembers.sum())
