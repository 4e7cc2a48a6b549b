"""Convert one outcome's estimates to the blocks of a long table, with suppression applied."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from proxygap.tasks.common.arrays import Flags
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators import suppression
from proxygap.tasks.estimators.engine import run_estimators
from proxygap.tasks.estimators.estimate import Estimate
from proxygap.tasks.estimators.inputs import EstimatorInputs
from proxygap.tasks.estimators.registry import ESTIMATORS
from proxygap.tasks.estimators.small_samples import apply_small_sample_inference
from proxygap.tasks.report.long_form import Block
from proxygap.tasks.report.table_specs import GAP_COLUMNS, TABLES
from proxygap.tasks.stats.normal import compute_p_value


class BlockBuilder:
    """Runs every estimator on one outcome, and applies the small-sample and suppression rules to the results."""

    def __init__(self, outcome_name: str, inputs: EstimatorInputs, *, is_backtest: bool = False) -> None:
        samples, config = inputs.samples, inputs.config
        self._outcome_name, self._config = outcome_name, config
        sample = samples.unweighted
        is_adjusted = sample.adjustment is not None
        self._is_raw_binary = sample.is_binary and not is_adjusted
        self._is_binary = self._is_raw_binary or samples.is_adjusted_binary
        self._is_fully_reported: Flags = np.zeros(sample.segment_count, bool)
        self._is_ruled_out: Flags = np.zeros((sample.group_count, sample.segment_count), bool)
        self.estimates = run_estimators(inputs, is_backtest=is_backtest)
        if not config.has_reported:
            return
        reported, *others = self.estimates
        if not is_adjusted:
            reported = apply_small_sample_inference(
                reported, config.reference, samples.design_effect, is_binary=sample.is_binary
            )
        unreported_count = sample.totals.unreported
        is_reportable = ~np.isin(np.arange(sample.group_count), config.unreportable_groups)[:, None]
        self._is_fully_reported = unreported_count == 0
        self._is_ruled_out = suppression.flag_ruled_out_groups(
            reported.figures["applications"], unreported_count, is_reportable
        )
        self.estimates = [reported] + [
            _substitute_segments(estimate, reported, self._is_fully_reported)
            if ESTIMATORS[estimate.estimator].imputes_unreported
            else estimate
            for estimate in others
        ]

    def build_rates(self) -> list[Block]:
        return [self._build_rate_block(estimate) for estimate in self.estimates]

    def build_gaps(self) -> list[Block]:
        return [self._build_gap_block(estimate) for estimate in self.estimates]

    def _build_rate_block(self, estimate: Estimate) -> Block:
        figures, reasons = estimate.figures, [*estimate.suppression_reasons, *self._check_counts(estimate)]
        if self._is_binary:
            figures, out_of_range_reasons = suppression.restrict_rates(
                figures, is_adjusted=not self._is_raw_binary
            )
            reasons += out_of_range_reasons
        figures = suppression.suppress_figures(figures, TABLES["rates"].columns, reasons)
        if self._is_raw_binary and ESTIMATORS[estimate.estimator].is_ground_truth:
            figures["yes_count"] = np.nan_to_num(figures["applications"] * estimate.figures["rate"]).round()
        return Block(
            keys=get_block_keys(self._outcome_name, estimate),
            figures=figures,
            notes=[*reasons, *estimate.notes],
        )

    def _build_gap_block(self, estimate: Estimate) -> Block:
        figures, reference, notes = estimate.figures, self._config.reference, list(estimate.notes)
        reasons = list(estimate.suppression_reasons)
        reasons += suppression.add_reference_reasons(self._check_counts(estimate), reference)
        if self._is_binary:
            figures, out_of_range_reasons = suppression.restrict_gaps(figures)
            reasons += out_of_range_reasons
        if self._is_raw_binary:
            figures, ratio_notes = suppression.restrict_ratios(figures, reference)
            notes += ratio_notes
        figures = suppression.suppress_figures(figures, [*GAP_COLUMNS, "z"], reasons)
        # After suppression, since normal p-values are slow and most of a small segment's are suppressed.
        if "z" in figures:
            normal_p_values, exact_p_values = compute_p_value(figures["z"]), figures.get("p_value", np.nan)
            figures["p_value"] = np.where(np.isnan(exact_p_values), normal_p_values, exact_p_values)
        keys = get_block_keys(self._outcome_name, estimate) | {
            "reference_group": self._config.groups[reference]
        }
        return Block(keys=keys, figures=figures, notes=[*reasons, *notes])

    def _check_counts(self, estimate: Estimate) -> suppression.Notes:
        uses_proxy = np.full_like(self._is_fully_reported, ESTIMATORS[estimate.estimator].needs_proxy)
        if ESTIMATORS[estimate.estimator].imputes_unreported:
            uses_proxy = ~self._is_fully_reported
        return suppression.check_minimum_counts(
            estimate.figures["applications"], uses_proxy=uses_proxy, is_ruled_out=self._is_ruled_out
        )


def _substitute_segments(estimate: Estimate, substitute: Estimate, is_substituted: Flags) -> Estimate:
    """`estimate`, with the figures and notes of `substitute` in the segments marked `is_substituted`."""
    if not is_substituted.any():
        return estimate

    def merge_notes(
        kept: Sequence[tuple[Flags, Note]], added: Sequence[tuple[Flags, Note]]
    ) -> suppression.Notes:
        return [(mask & ~is_substituted, note) for mask, note in kept] + [
            (mask & is_substituted, note) for mask, note in added
        ]

    figures = {
        name: np.where(
            is_substituted, substitute.figures.get(name, np.nan), estimate.figures.get(name, np.nan)
        )
        for name in estimate.figures | substitute.figures
    }
    return replace(
        estimate,
        figures=figures,
        notes=merge_notes(estimate.notes, substitute.notes),
        suppression_reasons=merge_notes(estimate.suppression_reasons, substitute.suppression_reasons),
    )


def get_block_keys(outcome_name: str, estimate: Estimate) -> dict[str, Any]:
    """The key columns that identify `estimate` in a table."""
    return {"outcome": outcome_name, "estimator": estimate.estimator, "threshold": estimate.threshold}
