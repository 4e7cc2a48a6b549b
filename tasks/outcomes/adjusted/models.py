"""Segments prepared for an adjusted outcome: a model per segment, and conditioned probabilities."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.estimators.adjusted.adjustment import Adjustment
from proxygap.tasks.estimators.adjusted.control_model import ControlRows, build_control_design
from proxygap.tasks.estimators.calibration.probabilities import reweight_probabilities
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.outcomes.adjusted.control_conditioning import (
    MAX_FITTED_ROWS,
    ControlOdds,
    estimate_control_odds,
)
from proxygap.tasks.outcomes.adjusted.control_fitting import (
    ControlValues,
    FittedControls,
    InsufficientDataError,
    assign_levels,
    fit_controls,
)
from proxygap.tasks.outcomes.adjusted.control_levels import Control
from proxygap.tasks.outcomes.batches import Batch, ValueFunction, has_repeat_customers, iterate_segment_slices
from proxygap.tasks.outcomes.samples import SampleBuilder
from proxygap.tasks.outcomes.subset_conditioning import MAX_ODDS_FACTOR, apply_subset_odds
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.grouped_sums import convert_to_slice, take_rows
from proxygap.tasks.stats.summaries import KeyedSums
from proxygap.tasks.validation.controls import TooManyLevelsError


@dataclass(frozen=True, kw_only=True)
class ModelSpecification:
    """The regression of one outcome on its controls, which is fitted separately in each segment."""

    outcome_name: str
    compute_values: ValueFunction
    controls: Sequence[Control]
    is_binary: bool
    reference_index: int

    def fit_segment(self, batches: Chunks[Batch]) -> FittedControls:
        """Fit the null model on all rows of `batches` that have the outcome."""

        def select_values(batch: Batch) -> ControlValues:
            outcomes = self.compute_values(batch)
            rows = np.flatnonzero(~np.isnan(outcomes))
            values = [batch.get_column(control.spec).take(rows) for control in self.controls]
            return ControlValues(values=values, outcomes=outcomes.take(rows), counts=batch.weight.take(rows))

        return fit_controls(
            self.outcome_name, self.controls, batches.map(select_values), is_binary=self.is_binary
        )

    def fit_segments(self, batches: Chunks[Batch]) -> list[FittedControls | None]:
        """Each segment has its own bands and coefficients, as in a run on it alone. None if it is too small."""
        fits: list[FittedControls | None] = []
        for segment_batches in _split_segments(batches):
            fits.append(None)
            if segment_batches.sum(lambda batch: (~np.isnan(self.compute_values(batch))).sum()):
                with suppress(InsufficientDataError, TooManyLevelsError):
                    fits[-1] = self.fit_segment(segment_batches)
        return fits

    def attach_controls(
        self, batches: Chunks[Batch], fits: Sequence[FittedControls | None]
    ) -> "AdjustedBatches":
        """Evaluate `fits`, which has each segment's model, on the rows of `batches`."""

        def evaluate_models(batch: Batch) -> ControlRows:
            outcomes = np.array(self.compute_values(batch), float)
            levels = np.zeros((len(self.controls), batch.row_count), np.int16)
            cells, null_means = np.zeros(batch.row_count, np.int32), outcomes.copy()
            for fit, segment in zip(fits, iterate_segment_slices(batch), strict=True):
                if fit:
                    rows, model = segment.start + np.flatnonzero(~np.isnan(outcomes[segment])), fit.model
                    values = [batch.get_column(control.spec).take(rows) for control in self.controls]
                    levels[:, rows] = row_levels = assign_levels(fit.levels, values)
                    cells[rows] = fit.find_cells(row_levels)
                    null_means[rows] = model.predict_null_means(
                        build_control_design(row_levels, model.level_counts)
                    )
                    outcomes[rows] *= model.null_fit.is_logit or model.residual_variance > 0
            customers = np.zeros(batch.row_count, np.int8) if batch.customer is None else batch.customer
            return ControlRows(
                levels=levels, cells=cells, outcomes=outcomes, null_means=null_means, customers=customers
            )

        adjustment = Adjustment(
            models=[fit.model if fit else None for fit in fits],
            reference=self.reference_index,
            has_customers=has_repeat_customers(batches),
        )
        return AdjustedBatches(
            adjustment=adjustment, batches=batches, controls=batches.map(evaluate_models).persist()
        )


def _split_segments(batches: Chunks[Batch]) -> Iterator[Chunks[Batch]]:
    """Yield the rows of each segment. Several segments are always in one batch."""
    first = batches.load_first()
    if len(first.segments) == 1:
        yield batches
    else:
        yield from (Chunks.from_resident(first.take_rows(rows)) for rows in iterate_segment_slices(first))


@dataclass(frozen=True, kw_only=True)
class AdjustedBatches:
    adjustment: Adjustment
    batches: Chunks[Batch]
    controls: Chunks[ControlRows]  # one for each of `batches`

    @property
    def is_partly_reported(self) -> bool:
        def count_rows(pair: tuple[Batch, ControlRows]) -> tuple[int, int]:
            is_reported = pair[0].is_reported
            return is_reported.sum(), (~is_reported & ~np.isnan(pair[1].outcomes)).sum()

        return all(self.batches.zip(self.controls).sum(count_rows))

    def make_sample_builder(
        self,
        correct_names: Callable[[Batch], Batch],
        subset_odds: Floats | None,
        *,
        uses_reports: bool = False,
    ) -> SampleBuilder:
        """Return a builder of the residuals' sample, with the probabilities conditioned on the controls.

        `subset_odds` has shape (groups,). Reported groups inform the conditioning only if `uses_reports`, since a
        proxy estimate must not depend on them.
        """
        pairs, models = self.batches.map(correct_names).zip(self.controls), self.adjustment.models
        segment_odds = [
            _estimate_odds(pairs, segment, model.level_counts, subset_odds, uses_reports=uses_reports)
            if model
            else None
            for segment, model in enumerate(models)
        ]

        def build_chunk(
            compute_weights: ValueFunction | None, pair: tuple[Batch, ControlRows]
        ) -> SampleChunk:
            kept = convert_to_slice(np.flatnonzero(~np.isnan(pair[1].outcomes)))
            batch, controls = replace(pair[0], analysis_columns={}).take_rows(kept), pair[1].take_rows(kept)
            priors, posteriors = _get_evidence(batch, slice(None))
            factors = np.ones_like(priors)
            for model, odds, rows in zip(models, segment_odds, iterate_segment_slices(batch), strict=True):
                if model and odds:
                    factors[:, rows] = odds.compute_factors(
                        build_control_design(controls.levels[:, rows], model.level_counts)
                    )
            if subset_odds is not None:
                factors *= subset_odds[:, None]
            conditioned = replace(
                batch,
                area_index=np.arange(batch.row_count, dtype=np.int32),
                census_index=batch.area_index,
                area_probabilities=reweight_probabilities(priors, factors),
                group_probabilities=None
                if posteriors is None
                else reweight_probabilities(posteriors, factors),
            )
            weights = take_rows(compute_weights(pair[0]), kept) if compute_weights else None
            chunk = conditioned.build_sample_chunk(
                controls.outcomes - controls.null_means, weights, is_binary=False
            )
            return replace(chunk, controls=controls)

        return lambda compute_weights: Sample.from_chunks(
            pairs.map(partial(build_chunk, compute_weights)), self.adjustment
        )


def _get_evidence(batch: Batch, rows: Integers | slice) -> tuple[Floats, Floats | None]:
    """Return the probabilities of `rows` given the area, and with the name too, or None if there is one source."""
    person = None if batch.group_probabilities is None else take_rows(batch.group_probabilities, rows)
    if batch.area_probabilities is None:
        assert person is not None
        return person, None
    return take_rows(batch.area_probabilities, batch.area_index[rows]), person


def _estimate_odds(
    pairs: Chunks[tuple[Batch, ControlRows]],
    segment: int,
    level_counts: Sequence[int],
    subset_odds: Floats | None,
    *,
    uses_reports: bool,
) -> ControlOdds | None:
    """Fit the controls' factors to evenly spaced rows of `segment`. None if no row has a proxy."""

    def select_rows(pair: tuple[Batch, ControlRows]) -> Integers:
        batch, controls = pair
        start, end = np.searchsorted(batch.segment, np.array([segment, segment + 1], batch.segment.dtype))
        return start + np.flatnonzero(~np.isnan(controls.outcomes[start:end]))

    def get_subset_evidence(batch: Batch, rows: Integers) -> tuple[Floats, Floats]:
        priors, posteriors = _get_evidence(batch, rows)
        priors = apply_subset_odds(priors, subset_odds)
        return priors, priors if posteriors is None else apply_subset_odds(posteriors, subset_odds)

    def sum_by_county(pair: tuple[Batch, ControlRows]) -> KeyedSums:
        batch, rows = pair[0], select_rows(pair)
        sums = np.nan_to_num(get_subset_evidence(batch, rows)[0]) * batch.weight[rows]
        return KeyedSums.from_rows(batch.get_counties(rows), *sums)

    def take_evidence(pair: tuple[Batch, ControlRows], rows: Integers) -> tuple[Floats, ...]:
        batch, controls = pair
        priors, posteriors = get_subset_evidence(batch, rows)
        if uses_reports:
            reported = batch.reported_group[rows]
            posteriors = np.where(reported >= 0, reported == np.arange(len(priors))[:, None], posteriors)
        elif county_sums:
            priors = reweight_probabilities(county_sums.get_sums(batch.get_counties(rows)), np.ones(1))
        return controls.levels[:, rows], priors, posteriors, batch.weight[rows]

    def select_proxied_rows(pair: tuple[Batch, ControlRows]) -> Integers:
        batch, rows = pair[0], select_rows(pair)
        is_missing = np.zeros(len(rows), bool)
        if batch.group_probabilities is not None:
            is_missing = np.isnan(batch.group_probabilities[0, rows])
        if batch.area_probabilities is not None:
            is_missing &= ~(uses_reports & batch.is_reported[rows])
            is_missing |= np.isnan(batch.area_probabilities[0, batch.area_index[rows]])
        return rows[~is_missing]

    uses_reports = uses_reports and pairs.sum(lambda pair: pair[0].is_reported[select_rows(pair)].sum()) > 0
    first = pairs.load_first()[0]
    has_one_source = first.area_probabilities is None or first.group_probabilities is None
    # With the area as the evidence, the prior is the county's, or a control that follows from the area counts twice.
    county_sums = pairs.sum(sum_by_county) if has_one_source and not uses_reports else None
    levels, priors, posteriors, counts = pairs.sample_rows(
        select_proxied_rows, take_evidence, MAX_FITTED_ROWS
    )
    if not len(counts):
        return None
    max_factor = MAX_ODDS_FACTOR if county_sums else np.inf
    return estimate_control_odds(
        build_control_design(levels, level_counts), priors, posteriors, counts, max_factor
    )
