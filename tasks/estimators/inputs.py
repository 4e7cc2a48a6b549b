"""What an estimator receives: one outcome's samples, the settings, and the results that estimators share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.common.parallel import cached_property
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.assignment import (
    assign_groups,
    assign_reported_groups,
    compute_reported_rates,
    compute_threshold_rates,
    sum_retained_rows,
)
from proxygap.tasks.estimators.calibration.constants import Constants
from proxygap.tasks.estimators.calibration.figures import compute_model_figures
from proxygap.tasks.estimators.calibration.statistics import compute_model_statistics
from proxygap.tasks.estimators.gaps import INTERVAL_SUFFIXES, EstimateArrays, compare_rates
from proxygap.tasks.estimators.group_terms import GroupTerms
from proxygap.tasks.estimators.outcome_samples import OutcomeSamples
from proxygap.tasks.estimators.rates import (
    Rates,
    SufficientStatistics,
    WeightedSums,
    compute_attenuation_factor,
    compute_statistics,
)
from proxygap.tasks.stats.normal import CRITICAL_Z

if TYPE_CHECKING:  # SciPy loads only for a study with controls
    from proxygap.tasks.estimators.adjusted.adjustment import AdjustedEffects

MIN_ATTENUATION_FACTOR = 0.04  # under this, an estimate has a note; its figures do not change


@dataclass(frozen=True, kw_only=True)
class EstimationConfig:
    """The settings that are the same for all outcomes and segments of a report."""

    groups: Sequence[str]
    reference: int  # index into `groups`
    thresholds: Sequence[float]
    constants: Constants
    has_reported: bool = False
    has_proxy: bool = True
    unreportable_groups: tuple[int, ...] = ()  # indices of the groups that the inputs cannot express
    unfitted_thresholds: Collection[float] = ()  # those for which an adjusted outcome's model is not fitted
    estimator_names: Collection[str] | None = None  # those to run; None for all


@dataclass(frozen=True, kw_only=True)
class EstimatorInputs:
    """Each cached property is computed on first use, once for all estimators."""

    samples: OutcomeSamples
    config: EstimationConfig
    tabulated_models: Collection[GroupTerms | float] = ()  # those whose coefficients are published

    @cached_property
    def adjusted_effects(self) -> "dict[GroupTerms | float, AdjustedEffects]":
        """An adjusted outcome's model under every standard estimator. They are fitted together, to share passes."""
        sample, config = self.samples.unweighted, self.config
        assert sample.adjustment
        applications: dict[GroupTerms | float, Floats] = {}
        if config.has_reported:
            applications[GroupTerms.reported] = sum_retained_rows(sample, assign_reported_groups, 1)[0][0].T
        if config.has_proxy:
            thresholds = [0, *config.thresholds]
            assign = partial(assign_groups, thresholds=thresholds)
            counts = sum_retained_rows(sample.without_reported_groups, assign, len(thresholds))[0]
            applications.update(zip(thresholds, counts.mT, strict=True))
            applications[GroupTerms.weights] = applications[GroupTerms.regressors] = (
                self._residual_sums.applications
            )
        return sample.adjustment.estimate_effects(
            sample, applications, unfitted=config.unfitted_thresholds, tabulated=self.tabulated_models
        )

    @cached_property
    def _residual_sums(self) -> WeightedSums:
        return self.samples.unweighted.without_reported_groups.chunks.sum(WeightedSums.from_chunk)

    @cached_property
    def reported_rates(self) -> Rates:
        if self.samples.unweighted.adjustment:
            return self.adjusted_effects[GroupTerms.reported].rates
        return compute_reported_rates(self.samples.unweighted, self.config.reference)

    @cached_property
    def figures_by_threshold(self) -> dict[float, EstimateArrays]:
        """The figures with each row assigned to its most probable group, at 0 and at each configured threshold."""
        thresholds = [0, *self.config.thresholds]
        if self.samples.unweighted.adjustment:
            return {
                threshold: self.compute_figures(self.adjusted_effects[threshold].rates)
                for threshold in thresholds
            }
        figures = self.compute_figures(
            compute_threshold_rates(self.samples.unweighted, self.config.reference, thresholds)
        )
        return {
            threshold: {name: values[:, index] for name, values in figures.items()}
            for index, threshold in enumerate(thresholds)
        }

    @cached_property
    def statistics(self) -> SufficientStatistics:
        """The probability-weighted sums of the unweighted sample."""
        sample = self.samples.unweighted
        if sample.adjustment:
            return sample.adjustment.build_statistics(
                self._residual_sums, self.adjusted_effects[GroupTerms.weights]
            )
        return compute_statistics(sample.without_reported_groups)

    @cached_property
    def reweighted_statistics(self) -> SufficientStatistics:
        if self.samples.reweighted is self.samples.unweighted:
            return self.statistics
        return compute_statistics(self.samples.reweighted.without_reported_groups)

    @cached_property
    def is_weakly_identified(self) -> Flags:
        """Whether the probabilities hardly separate each group from the reference group, as (groups, segments)."""
        reference = self.config.reference
        is_weak = (
            compute_attenuation_factor(self.reweighted_statistics.mixing_matrix, reference)
            < MIN_ATTENUATION_FACTOR
        )
        is_weak[:, reference] = False
        return is_weak.T

    @cached_property
    def calibrated_figures(self) -> EstimateArrays:
        constants = self.config.constants
        statistics = compute_model_statistics(
            self.samples.reweighted.without_reported_groups, constants.fitted
        )
        return compute_model_figures(statistics, self.config.reference, constants)

    @property
    def reweighting_notes(self) -> list[tuple[Flags, Note]]:
        """The notes on any estimate from the reweighted sample."""
        missingness = self.samples.missingness
        return [(missingness.in_names, Note.one_sided_names), (missingness.in_proxy, Note.reweighted)]

    @property
    def reweighting_suppression_reasons(self) -> list[tuple[Flags, Note]]:
        """The reasons to suppress any estimate from the reweighted sample."""
        return [(self.samples.missingness.is_proxy_coverage_insufficient, Note.one_sided_proxy)]

    def compute_figures(self, rates: Rates, *, is_bounded: bool = True) -> EstimateArrays:
        """`compare_rates` for this outcome. An adjusted binary outcome's odds ratios are those of its logit."""
        figures = compare_rates(
            rates, self.config.reference, is_binary=self.samples.unweighted.is_binary, is_bounded=is_bounded
        )
        if (
            self.samples.is_adjusted_binary
            and rates.log_odds is not None
            and rates.log_odds_error is not None
        ):
            for suffix, sign in zip(INTERVAL_SUFFIXES, (0, -1, 1), strict=True):
                margin = sign * CRITICAL_Z * rates.log_odds_error
                figures[f"denial_odds_ratio{suffix}"] = np.exp(margin - rates.log_odds)
        return figures
