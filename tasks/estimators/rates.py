"""Group rates and their sampling variances. A rate is a group's mean outcome, binary or numeric.

Each variance is the larger of two: one for independent applications, and one clustered by tract. The clustered
variance alone is too small when there are few tracts.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.estimators.group_terms import GroupTerms
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.stats.chunks import Additive
from proxygap.tasks.stats.grouped_sums import convert_to_slice, take_rows
from proxygap.tasks.stats.linear_algebra import (
    divide_or_zero,
    make_diagonal_matrices,
)


@dataclass(frozen=True, kw_only=True)
class VarianceEstimate:
    """Arrays have the shape of the rates."""

    variance: Floats
    covariance: Floats  # with the reference group's rate

    @classmethod
    def from_matrices(cls, covariance: Floats, reference: int) -> "VarianceEstimate":
        """`covariance` has shape (segments, groups, groups)."""
        return cls(variance=np.einsum("sgg->gs", covariance), covariance=covariance[:, reference].T)


@dataclass(frozen=True, kw_only=True)
class Rates:
    """Arrays have shape (groups, segments), or (groups, thresholds, segments)."""

    applications: Floats  # a count, or an expected count
    rate: Floats
    variance: Floats
    gap_variance: Floats
    effective_size: Floats  # the sample size for an interval where the outcome is constant
    log_odds: Floats | None = None  # of an adjusted outcome: the logit's group coefficients
    log_odds_error: Floats | None = None

    @classmethod
    def from_variances(
        cls,
        estimates: Sequence[VarianceEstimate],
        *,
        applications: Floats,
        rate: Floats,
        effective_size: Floats,
        reference: int,
    ) -> "Rates":
        """Rates whose variance, and whose gap's variance, is the largest among `estimates`."""
        gap_variances = [
            estimate.variance + estimate.variance[reference] - 2 * estimate.covariance
            for estimate in estimates
        ]
        return cls(
            applications=applications,
            rate=rate,
            variance=np.maximum.reduce([estimate.variance for estimate in estimates]).clip(0),
            gap_variance=np.maximum.reduce(gap_variances).clip(0),
            effective_size=effective_size,
        )

    def select_threshold(self, index: int) -> "Rates":
        """The rates at one `index` on the axis of thresholds."""
        return Rates(**{name: values[:, index] for name, values in vars(self).items() if values is not None})


def compute_variance(counts: Floats, totals: Floats, squares: Floats) -> Floats:
    """The population variance of an outcome, from its sums. Rounding can make it slightly negative."""
    return divide_or_zero(squares, counts) - divide_or_zero(totals, counts) ** 2


def compute_variance_inflation(group_variance: Floats, pooled_variance: Floats) -> Floats:
    """The amount to add to a group's variance of a numeric outcome.

    It is positive under half of `pooled_variance`, where the group's sample probably lacks the rare extreme values.
    """
    return (pooled_variance - 2 * group_variance).clip(0)


@dataclass(frozen=True, kw_only=True)
class WeightedSums(Additive):
    grams: Floats  # (sums, segments, groups, groups): of the probabilities, weighted by each of `row_sums`
    unadjusted_moments: Floats | None  # (3, segments): an adjusted outcome's count, sum and sum of squares

    @classmethod
    def from_chunk(cls, chunk: SampleChunk) -> "WeightedSums":
        """Every row of `chunk` must have probabilities."""
        moments = None
        if chunk.controls:
            outcomes = take_rows(chunk.controls.outcomes, convert_to_slice(chunk.area_index))
            moments = np.array([chunk.sum_by_segment(chunk.n * outcomes**power) for power in (0, 1, 2)])
        grams = [chunk.sum_products(chunk.group_probabilities, sums) for sums in chunk.row_sums]
        return cls(grams=np.array(grams), unadjusted_moments=moments)

    @property
    def applications(self) -> Floats:
        """Shape (segments, groups)."""
        return self.grams[0].sum(axis=2)


class SufficientStatistics:
    """What follows from probability-weighted sums. Arrays are (segments, groups) or (segments, groups, groups)."""

    clustered_covariance: Floats  # of the weighted rates; `compute_statistics` sets it from a second pass

    def __init__(self, sums: WeightedSums, *, is_binary: bool) -> None:
        self.is_binary = is_binary
        self.gram, self._total_gram, self._squares_gram = sums.grams[0], sums.grams[1], sums.grams[-1]
        # A row's probabilities sum to 1, so summing a Gram matrix over one axis gives the weighted sums.
        self.applications = sums.applications
        self.total = self._total_gram.sum(axis=2)
        self.squares = self._squares_gram.sum(axis=2)
        self.rate = divide_or_zero(self.total, self.applications)
        self.group_variance = compute_variance(self.applications, self.total, self.squares).clip(0)
        row_rates, column_rates = self.rate[:, :, None], self.rate[:, None, :]
        self.independent_covariance = self.convert_to_covariance(
            self._squares_gram
            - (row_rates + column_rates) * self._total_gram
            + row_rates * column_rates * self.gram
        )

    @property
    def is_identified(self) -> Flags:
        """Whether each group's effect is separable from the controls' effects. Always true without controls."""
        return np.ones(self.rate.shape, bool)

    @property
    def outcome_variance(self) -> Floats:
        """The outcome's variance before any controls, as (segments, 1). It scales the prior on an effect."""
        return self.overall_moments[1]

    @property
    def bound_scale(self) -> Floats:
        """The factor by which controls widen the bounds on a gap."""
        return np.ones(self.rate.shape)

    @property
    def overall_moments(self) -> tuple[Floats, Floats]:
        """The outcome's mean and variance over all groups, each as (segments, 1)."""
        counts, totals, squares = (
            sums.sum(axis=1, keepdims=True) for sums in (self.applications, self.total, self.squares)
        )
        return divide_or_zero(totals, counts), compute_variance(counts, totals, squares).clip(0)

    @property
    def mixing_matrix(self) -> Floats:
        """Element [segment, g, h] is the expected share of group g's weight that is on members of group h."""
        return divide_or_zero(self.gram, self.applications[:, :, None])

    @property
    def null_covariance(self) -> Floats:
        """`independent_covariance` under the null hypothesis of no gap, with one variance for all groups."""
        return self.convert_to_covariance(self.overall_moments[1][:, :, None] * self.gram)

    @property
    def membership_covariance(self) -> Floats:
        """The covariance of the true rates about the weighted ones, due to unknown group membership."""
        known_group_variance = divide_or_zero(self.group_variance, self.applications)
        return make_diagonal_matrices(known_group_variance) - self.independent_covariance

    def compute_rates(self, reference: int) -> Rates:
        """Each group's probability-weighted mean outcome."""
        return self.build_rates(self.rate, reference, self.independent_covariance, self.clustered_covariance)

    def build_rates(self, rate: Floats, reference: int, *covariances: Floats) -> Rates:
        """`Rates` for any estimate `rate` from this sample, with the largest variance among `covariances`."""
        return Rates.from_variances(
            [VarianceEstimate.from_matrices(covariance, reference) for covariance in covariances],
            applications=self.applications.T,
            rate=np.where(self.is_identified, rate, np.nan).T,
            effective_size=divide_or_zero(self.applications**2, np.einsum("sgg->sg", self.gram)).T,
            reference=reference,
        )

    def convert_to_covariance(self, meat: Floats) -> Floats:
        return divide_or_zero(meat, self.applications[:, :, None] * self.applications[:, None, :])


def compute_statistics(sample: Sample, sums: WeightedSums | None = None) -> SufficientStatistics:
    """The statistics of a raw outcome, or those of the model with controls for an adjusted one.

    `sums` are those of `sample`, if an earlier pass has computed them.
    """
    sums = sums or sample.chunks.sum(WeightedSums.from_chunk)
    if sample.adjustment:
        effects = sample.adjustment.estimate_effects(sample, {GroupTerms.weights: sums.applications})
        return sample.adjustment.build_statistics(sums, effects[GroupTerms.weights])
    statistics = SufficientStatistics(sums, is_binary=sample.is_binary)
    meat = sample.chunks.sum(
        lambda chunk: chunk.compute_clustered_meat(chunk.expand_to_rows(statistics.rate.T))
    )
    statistics.clustered_covariance = statistics.convert_to_covariance(meat)
    return statistics


def compute_gap_variance(covariance: Floats, reference: int) -> Floats:
    """The variance of each gap, as (segments, groups), from the rates' `covariance` (segments, groups, groups)."""
    variance = np.einsum("sgg->sg", covariance)
    return (variance + variance[:, [reference]] - 2 * covariance[:, reference]).clip(0)


def compute_attenuation_factor(mixing: Floats, reference: int) -> Floats:
    """The share (segments, groups) of an effect on the person that the weighted gap shows.

    The effect is on the other group in a gap with the first group, and otherwise on whichever gives the lesser share.
    """
    on_group = np.einsum("sgg->sg", mixing) - mixing[:, reference]
    if reference == 0:
        return on_group
    on_reference = mixing[:, [reference], reference] - mixing[:, :, reference]
    return np.column_stack([on_reference[:, 0], np.minimum(on_group, on_reference)[:, 1:]])
