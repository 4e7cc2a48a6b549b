"""Describe each outcome, and fit what all segments share: its subset odds and its choice of controls."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.column_spec import ColumnSpec, select_specs
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.options import OutcomeOptions
from proxygap.tasks.domain.source_profile import SourceProfile, merge_specs
from proxygap.tasks.estimators.inputs import EstimationConfig
from proxygap.tasks.estimators.outcome_samples import OutcomeSamples
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.outcomes.adjusted.control_selection import check_controls, select_controls
from proxygap.tasks.outcomes.batches import Batch, ValueFunction, has_repeat_customers
from proxygap.tasks.outcomes.customer_clusters import compute_design_effects
from proxygap.tasks.outcomes.definitions import Outcome
from proxygap.tasks.outcomes.differential_missingness import MissingnessByOutcome
from proxygap.tasks.outcomes.samples import SampleBuilders, build_outcome_samples
from proxygap.tasks.outcomes.subset_conditioning import condition_on_subset, estimate_subset_odds
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.summaries import Moments
from proxygap.tasks.validation.column_values import CONSTANT_OUTCOMES
from proxygap.tasks.validation.controls import POST_DECISION_CONTROL, TooManyLevelsError

if TYPE_CHECKING:  # SciPy loads only for a study with controls
    from proxygap.tasks.outcomes.adjusted.control_fitting import FittedControls
    from proxygap.tasks.outcomes.adjusted.models import ModelSpecification


@dataclass(frozen=True, kw_only=True)
class OutcomeDescription:
    """A row of outcomes.parquet, whose columns are the field names."""

    outcome: str
    kind: str
    meaning: str
    population: str
    unit: str | None
    higher_is_better: bool
    applications: float
    is_binary: bool | None = None
    mean: float | None = None
    deviation: float | None = None  # the standard deviation
    adjusts: str | None = None  # the name of the raw outcome, for an adjusted one
    controls: str | None = None  # a JSON list of names
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class PreparedOutcome:
    description: OutcomeDescription
    outcome: Outcome | None = None  # None if it cannot be compared
    subset_odds: Floats | None = None  # (groups,), for an outcome that only a subset of the rows has
    specification: "ModelSpecification | None" = None  # for an adjusted outcome
    overall_fit: "FittedControls | None" = None  # the adjusted outcome's model in the segment `all`
    issues: Sequence[Issue] = ()

    def build_samples(
        self, batches: Chunks[Batch], config: EstimationConfig, *, is_overall: bool
    ) -> OutcomeSamples:
        """Return the estimators' inputs on `batches`, which are the segment `all` if `is_overall`."""
        assert self.outcome
        compute_values, is_binary = self.outcome.compute_values, bool(self.description.is_binary)
        missingness = MissingnessByOutcome(batches, compute_values if is_binary else None)
        design_effect: Floats | float = 1.0
        if self.specification:
            builders = self._make_adjusted_builders(batches, missingness, is_overall=is_overall)
        else:
            builders = self._make_raw_builders(batches, missingness)
            if config.has_reported and has_repeat_customers(batches):
                design_effect = compute_design_effects(batches, compute_values, len(config.groups))
        is_adjusted_binary = is_binary and self.specification is not None
        return build_outcome_samples(
            builders, missingness, design_effect=design_effect, is_adjusted_binary=is_adjusted_binary
        )

    def _make_raw_builders(self, batches: Chunks[Batch], missingness: MissingnessByOutcome) -> SampleBuilders:
        def build_sample(compute_weights: ValueFunction | None, *, is_corrected: bool) -> Sample:
            def build_chunk(batch: Batch) -> SampleChunk:
                assert self.outcome
                values, weights = (
                    self.outcome.compute_values(batch),
                    compute_weights(batch) if compute_weights else None,
                )
                if is_corrected:
                    batch = condition_on_subset(missingness.drop_one_sided_names(batch), self.subset_odds)
                return batch.build_sample_chunk(values, weights, is_binary=bool(self.description.is_binary))

            return Sample.from_chunks(batches.map(build_chunk))

        has_correction = self.subset_odds is not None or missingness.flags.in_names.any()
        return SampleBuilders(
            corrected=partial(build_sample, is_corrected=True),
            uncorrected=partial(build_sample, is_corrected=False) if has_correction else None,
        )

    def _make_adjusted_builders(
        self, batches: Chunks[Batch], missingness: MissingnessByOutcome, *, is_overall: bool
    ) -> SampleBuilders:
        assert self.specification
        fits = [self.overall_fit] if is_overall else self.specification.fit_segments(batches)
        adjusted = self.specification.attach_controls(batches, fits)
        make_builder = partial(adjusted.make_sample_builder, subset_odds=self.subset_odds)
        correct_names = missingness.drop_one_sided_names
        return SampleBuilders(
            corrected=make_builder(correct_names),
            uncorrected=make_builder(lambda batch: batch) if missingness.flags.in_names.any() else None,
            with_reports=make_builder(correct_names, uses_reports=True)
            if adjusted.is_partly_reported
            else None,
        )


def prepare_outcomes(
    outcomes: Sequence[Outcome],
    all_rows: Chunks[Batch],
    options: OutcomeOptions,
    sources: Sequence[SourceProfile],
    config: EstimationConfig,
) -> list[PreparedOutcome]:
    """Return each of `outcomes`, followed by its adjusted form if it is adjustable and the study has controls."""
    specs = merge_specs(sources)
    controls = select_specs(specs, "control")
    POST_DECISION_CONTROL.evaluate(
        columns=[control.name for control in controls if control.known == "after_decision"],
        has_other_outcome=any(spec.purpose in ("outcome", "category") for spec in specs),
    )
    _validate_outcome_names(outcomes, options.outcomes)
    prepared_outcomes: list[PreparedOutcome] = []
    all_moments = all_rows.sum(
        lambda batch: [
            Moments.from_values(outcome.compute_values(batch), batch.weight) for outcome in outcomes
        ]
    )
    for outcome, moments in zip(outcomes, all_moments, strict=True):
        raw = _prepare_raw_outcome(outcome, moments, all_rows, config)
        prepared_outcomes.append(raw)
        if raw.outcome and controls and outcome.is_adjustable:
            has_fitted_controls = any(prepared.specification for prepared in prepared_outcomes)
            prepared_outcomes.append(
                _prepare_adjusted_outcome(raw, all_rows, controls, options, sources, has_fitted_controls)
            )
    CONSTANT_OUTCOMES.evaluate(
        outcomes=[prepared.description.outcome for prepared in prepared_outcomes],
        varying_count=sum(prepared.outcome is not None for prepared in prepared_outcomes),
    )
    return prepared_outcomes


def _validate_outcome_names(outcomes: Sequence[Outcome], column_names: Sequence[str]) -> None:
    report_names = [name for outcome in outcomes for name in (outcome.name, f"{outcome.name}_adjusted")]
    for name in column_names:
        if report_names.count(name) > 1:
            raise InputError(f"The report has an outcome of its own named {name}. Rename that column.")


def _prepare_raw_outcome(
    outcome: Outcome, moments: Moments, all_rows: Chunks[Batch], config: EstimationConfig
) -> PreparedOutcome:
    description = OutcomeDescription(
        outcome=outcome.name,
        kind=outcome.kind,
        meaning=outcome.meaning,
        applications=moments.count,
        population=outcome.population,
        unit=outcome.spec.unit if outcome.spec else None,
        higher_is_better=outcome.higher_is_better,
    )
    if moments.is_constant:
        note = "Not compared: it is the same, or missing, on every row."
        return PreparedOutcome(description=replace(description, note=note))
    deviation = np.sqrt(moments.squared_deviations / moments.count)
    description = replace(description, is_binary=moments.is_binary, mean=moments.mean, deviation=deviation)

    def flag_measured(batch: Batch) -> Floats:
        assert outcome.flag_subset
        return np.where(
            np.isnan(outcome.flag_subset(batch)), np.nan, ~np.isnan(outcome.compute_values(batch))
        )

    subset_odds = None
    if outcome.flag_subset and config.has_proxy and moments.has_missing:
        subset_odds = estimate_subset_odds(all_rows, flag_measured, config)
    return PreparedOutcome(description=description, outcome=outcome, subset_odds=subset_odds)


def _prepare_adjusted_outcome(
    raw: PreparedOutcome,
    all_rows: Chunks[Batch],
    controls: Sequence[ColumnSpec],
    options: OutcomeOptions,
    sources: Sequence[SourceProfile],
    has_fitted_controls: bool,
) -> PreparedOutcome:
    """If `has_fitted_controls`, the controls fit an earlier outcome, so too many levels gives a note, not an error."""
    from proxygap.tasks.outcomes.adjusted.control_fitting import InsufficientDataError, describe_model
    from proxygap.tasks.outcomes.adjusted.control_levels import describe_controls
    from proxygap.tasks.outcomes.adjusted.models import ModelSpecification

    assert raw.outcome
    name, is_binary = raw.outcome.name, bool(raw.description.is_binary)
    description = replace(raw.description, outcome=f"{name}_adjusted", adjusts=name)
    controls, notes = select_controls(raw.outcome, controls)
    issues = check_controls(raw.outcome, controls, all_rows, is_binary=is_binary)
    specification = ModelSpecification(
        outcome_name=name,
        compute_values=raw.outcome.compute_values,
        controls=describe_controls(controls, options, sources),
        is_binary=is_binary,
        reference_index=options.groups.index(options.reference_group),
    )
    try:
        fit = specification.fit_segment(all_rows) if controls else None
    except (InsufficientDataError, TooManyLevelsError) as error:
        if isinstance(error, TooManyLevelsError) and not has_fitted_controls:
            raise
        fit, notes = None, [str(error)]  # a small month or a rare fee must not stop the report
    if fit is None:
        note = " ".join(["Not compared.", *notes])
        return PreparedOutcome(description=replace(description, deviation=None, note=note))
    notes += describe_model(fit, name)
    control_names = [control.name for control in controls]
    description = replace(
        description,
        meaning=f"{raw.outcome.meaning}, less what is expected from {', '.join(control_names)}",
        controls=json.dumps(control_names, ensure_ascii=False),
        note=" ".join(notes) or None,
    )
    return replace(raw, description=description, specification=specification, overall_fit=fit, issues=issues)
