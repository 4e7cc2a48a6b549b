"""The estimators' inputs for an adjusted outcome: each segment's own model, refitted with each estimator's groups."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.estimators.adjusted.cells import iterate_cells
from proxygap.tasks.estimators.adjusted.control_model import ControlModel, build_control_design
from proxygap.tasks.estimators.adjusted.fit_summary import FitSummary, summarize_fit
from proxygap.tasks.estimators.adjusted.group_effects import GroupEffects, IndicatorEffects, RegressorEffects
from proxygap.tasks.estimators.adjusted.group_model import fit_group_model, get_min_applications
from proxygap.tasks.estimators.adjusted.model_rows import ModelRows
from proxygap.tasks.estimators.adjusted.scores import sum_cell_scores, sum_row_scores
from proxygap.tasks.estimators.group_terms import PROBABILITY_TERMS, GroupTerms
from proxygap.tasks.estimators.rates import (
    Rates,
    SufficientStatistics,
    VarianceEstimate,
    WeightedSums,
    compute_variance,
)
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.stats.chunks import Chunks, add_records
from proxygap.tasks.stats.design import list_blocks
from proxygap.tasks.stats.grouped_sums import convert_to_slice, take_rows
from proxygap.tasks.stats.linear_algebra import divide_or_zero, make_diagonal_matrices
from proxygap.tasks.stats.regression import ConvergenceError, invert_gram, select_columns


@dataclass(frozen=True, kw_only=True)
class AdjustedEffects:
    """One estimator's models."""

    effects: GroupEffects  # every array has a first axis of segments
    rates: Rates
    summaries: Mapping[int, FitSummary]  # by segment, if the model is tabulated and fitted


@dataclass(frozen=True, kw_only=True)
class Adjustment:
    models: Sequence[ControlModel | None]  # by segment; None where the controls cannot be fitted
    reference: int
    has_customers: bool

    def estimate_effects(
        self,
        sample: Sample,
        applications: Mapping[GroupTerms | float, Floats],
        *,
        unfitted: Collection[float] = (),
        tabulated: Collection[GroupTerms | float] = (),
    ) -> dict[GroupTerms | float, AdjustedEffects]:
        """Fit a model per segment and key of `applications`, whose values are (segments, groups).

        A model is not fitted if it is in `unfitted`, or if each of its gaps would be suppressed as too small.
        """
        unidentified = GroupEffects.make_unidentified(sample.group_count)
        effects = {terms: [unidentified] * sample.segment_count for terms in applications}
        summaries: dict[GroupTerms | float, dict[int, FitSummary]] = {terms: {} for terms in applications}
        is_fitted = {}
        for terms, counts in applications.items():
            is_large = counts >= get_min_applications(terms) - 1e-9
            is_fitted[terms] = (
                is_large[:, self.reference] & (is_large.sum(axis=1) > 1) & (terms not in unfitted)
            )
        for segment, model in enumerate(self.models):
            segment_terms = [terms for terms in applications if is_fitted[terms][segment]]
            if not model or not segment_terms:
                continue
            rows = sample.chunks.map(
                partial(ModelRows.from_chunk, segment=segment, level_counts=model.level_counts)
            )
            fits = self._fit_segment(model, rows, segment_terms, tabulated, sample.group_count)
            for terms, group_effects, summary in fits:
                effects[terms][segment] = group_effects
                if summary:
                    summaries[terms][segment] = summary
        return {
            terms: self._stack_effects(effects[terms], applications[terms], summaries[terms])
            for terms in effects
        }

    def _fit_segment(
        self,
        model: ControlModel,
        rows: Chunks[ModelRows],
        all_terms: Sequence[GroupTerms | float],
        tabulated: Collection[GroupTerms | float],
        group_count: int,
    ) -> Iterator[tuple[GroupTerms | float, GroupEffects, FitSummary | None]]:
        """All the models share one pass for their variances."""
        estimators, cell_scores, tabulated_observations, start = {}, {}, {}, model.null_fit.coefficients
        for terms, cells in iterate_cells(model, rows, all_terms, group_count):
            with suppress(ConvergenceError):
                fit, observations = fit_group_model(model, rows, cells, terms, self.reference, start)
                start = fit.regression.coefficients if fit.is_regular else start
                is_linear = terms is GroupTerms.regressors
                estimators[terms] = (
                    RegressorEffects(fit, cells) if is_linear else IndicatorEffects(fit, cells)
                )
                if terms not in PROBABILITY_TERMS:
                    cell_scores[terms] = cells.sum(partial(sum_cell_scores, fit, estimators[terms].loadings))
                if terms in tabulated:
                    tabulated_observations[terms] = observations
        row_functions = {
            terms: partial(sum_row_scores, estimator.fit, estimator.loadings, is_tabulated=terms in tabulated)
            for terms, estimator in estimators.items()
        }
        row_scores = rows.sum(
            lambda chunk: {terms: function(chunk) for terms, function in row_functions.items()}
        )
        scores = add_records(row_scores, cell_scores)
        for terms, estimator in estimators.items():
            summary = None
            if terms in tabulated:
                summary = summarize_fit(estimator.fit, tabulated_observations[terms], scores[terms])
            yield terms, estimator.estimate_effects(scores[terms], has_customers=self.has_customers), summary

    def _stack_effects(
        self, by_segment: Sequence[GroupEffects], applications: Floats, summaries: Mapping[int, FitSummary]
    ) -> AdjustedEffects:
        effects = GroupEffects(
            **{
                name: np.array([vars(segment)[name] for segment in by_segment])
                for name in vars(by_segment[0])
            }
        )
        covariances = effects.independent_covariance, effects.clustered_covariance
        rates = Rates.from_variances(
            [VarianceEstimate.from_matrices(covariance, self.reference) for covariance in covariances],
            applications=applications.T,
            rate=np.where(effects.is_identified, effects.effects, np.nan).T,
            effective_size=applications.T,
            reference=self.reference,
        )
        rates = replace(rates, log_odds=effects.log_odds.T, log_odds_error=effects.log_odds_errors.T)
        return AdjustedEffects(effects=effects, rates=rates, summaries=summaries)

    def build_statistics(self, sums: WeightedSums, weighted: AdjustedEffects) -> SufficientStatistics:
        return AdjustedStatistics(sums, weighted.effects, self.reference)

    def sum_control_products(self, chunk: SampleChunk, terms: Floats) -> dict[int, tuple[Floats, Floats]]:
        """By segment, the Gram matrix of the controls' columns, and their products with `terms` (terms, rows)."""
        assert chunk.controls
        products = {}
        for segment, model in enumerate(self.models):
            if model:
                rows = chunk.find_segment_rows(segment)
                levels = take_rows(chunk.controls.levels, convert_to_slice(chunk.area_index[rows]))
                design, counts = build_control_design(levels, model.level_counts), chunk.n[rows]
                sums = np.array([design.sum_columns(term * counts) for term in terms[:, rows]])
                products[segment] = design.compute_gram(counts), sums
        return products

    def compute_explained_products(
        self, products: Mapping[int, tuple[Floats, Floats]], term_count: int
    ) -> Floats:
        """Per segment, the part of the terms' Gram matrix that least squares on the controls explains."""
        explained = np.zeros((len(self.models), term_count, term_count))
        for segment, model in enumerate(self.models):
            if model:
                gram, sums = products[segment]
                columns = select_columns(gram, list_blocks([1, *model.level_counts]))
                explained[segment] = sums @ invert_gram(gram, columns.is_estimated) @ sums.T
        return explained


class AdjustedStatistics(SufficientStatistics):
    """The statistics of the weighted model with controls. With no controls they equal the base class's.

    `sums` are of the null model's residuals, and give the outcome's remaining variance.
    """

    def __init__(self, sums: WeightedSums, effects: GroupEffects, reference: int) -> None:
        super().__init__(sums, is_binary=False)
        self._effects, self._reference = effects, reference
        self._identity = np.eye(self.rate.shape[1])
        self._is_compared = self.is_identified & (np.arange(len(self._identity)) != reference)
        self.rate = effects.effects
        self.independent_covariance = effects.independent_covariance
        self.clustered_covariance = effects.clustered_covariance
        assert sums.unadjusted_moments is not None
        self._outcome_variance = compute_variance(*sums.unadjusted_moments[:, :, None]).clip(0)

    @property
    def is_identified(self) -> Flags:
        return self._effects.is_identified

    @property
    def outcome_variance(self) -> Floats:
        return self._outcome_variance

    @property
    def mixing_matrix(self) -> Floats:
        """The identity matrix, minus the attenuation of individual-level effects by probability weighting."""
        attenuation = self._effects.sensitivity @ (make_diagonal_matrices(self.applications) - self.gram)
        mixing = self._identity - attenuation
        is_not_compared = ~self._is_compared[:, :, None]
        return np.where(is_not_compared, self._identity[self._reference], mixing)

    @property
    def null_covariance(self) -> Floats:
        return self.independent_covariance  # which is at least the variance under no gap

    @property
    def membership_covariance(self) -> Floats:
        return self._effects.membership_covariance

    @property
    def bound_scale(self) -> Floats:
        """How much further the model's effects move than group means do, for the same reassignment of outcomes."""
        sizes = divide_or_zero(np.ones(1), self.applications)
        sensitivity = self._effects.sensitivity
        adjusted = np.einsum("sgg->sg", sensitivity) - sensitivity[:, :, self._reference]
        return divide_or_zero(adjusted, sizes + sizes[:, [self._reference]])
