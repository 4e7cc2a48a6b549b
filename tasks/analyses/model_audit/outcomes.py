"""The outcomes of a model audit."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.column_spec import ColumnSpec, Purpose, select_specs
from proxygap.tasks.domain.options import OutcomeOptions
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.definitions import Outcome, ValueFunction, restrict_to_subset, select_values
from proxygap.tasks.outcomes.discretizer import Discretizer, count_values
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.summaries import KeyedSums

SCORE_BAND_COUNT = 5


def get_audited_values(specs: Sequence[ColumnSpec], purpose: Purpose) -> ValueFunction:
    """The column with `purpose` on decided applications, since other rows are loaded only for --outcome."""
    (spec,) = select_specs(specs, purpose)
    return restrict_to_subset(partial(select_values, spec), lambda batch: ~np.isnan(batch.approved))


def get_audited_decision(options: OutcomeOptions, specs: Sequence[ColumnSpec]) -> ValueFunction:
    """The decision that is audited: the model's, or else the lender's."""

    def apply_cutoff(batch: Batch) -> Floats:
        scores = get_audited_values(specs, "model_score")(batch)
        if options.approve_above is not None:
            is_approved = scores >= options.approve_above
        else:
            is_approved = scores <= options.approve_below
        return np.where(np.isnan(scores), np.nan, is_approved)

    if options.model_decision:
        return get_audited_values(specs, "model_decision")
    if options.approve_above is not None or options.approve_below is not None:
        return apply_cutoff
    return lambda batch: batch.approved


def list_audit_outcomes(
    options: OutcomeOptions, specs: Sequence[ColumnSpec], all_rows: Chunks[Batch]
) -> Iterator[Outcome]:
    """The fairness criteria that the model's columns allow. Nothing, if `options` names no such column."""
    has_performance = bool(options.repaid or options.defaulted)
    if not (options.model_decision or options.model_score or has_performance):
        return
    flag_approved = get_audited_decision(options, specs)
    yield Outcome(
        name="model_approval",
        kind="audit",
        meaning="Demographic parity: approved, of all",
        compute_values=flag_approved,
        higher_is_better=True,
    )
    if not has_performance:
        return
    flag_repaid = get_audited_values(specs, "performance")

    def flag_defaulted(batch: Batch) -> Floats:
        return 1 - flag_repaid(batch)

    yield Outcome(
        name="repayment",
        kind="audit",
        meaning="Base rate: repaid, of all whose result is known",
        compute_values=flag_repaid,
    )
    yield Outcome(
        name="true_positive_rate",
        kind="audit",
        meaning="Equalized odds: approved, of those who repaid",
        compute_values=restrict_to_subset(flag_approved, flag_repaid),
        flag_subset=flag_repaid,
        higher_is_better=True,
    )
    yield Outcome(
        name="false_positive_rate",
        kind="audit",
        meaning="Equalized odds: approved, of those who defaulted",
        compute_values=restrict_to_subset(flag_approved, flag_defaulted),
        flag_subset=flag_defaulted,
        higher_is_better=True,
    )
    yield Outcome(
        name="predictive_value",
        kind="audit",
        meaning="Predictive value: repaid, of those approved",
        compute_values=restrict_to_subset(flag_repaid, flag_approved),
        flag_subset=flag_approved,
    )
    if options.model_score:
        yield from _list_band_outcomes(get_audited_values(specs, "model_score"), flag_repaid, all_rows)


def _list_band_outcomes(
    get_scores: ValueFunction, flag_repaid: ValueFunction, all_rows: Chunks[Batch]
) -> Iterator[Outcome]:
    """Repayment within each quantile band of the score."""

    def count_scores(batch: Batch) -> KeyedSums:
        scores = get_scores(batch)
        is_known = ~np.isnan(scores + flag_repaid(batch))
        return count_values(scores[is_known], batch.weight[is_known])

    score_counts = all_rows.sum(count_scores)
    if not len(score_counts.keys):
        return
    bands = Discretizer.fit_bins(score_counts, SCORE_BAND_COUNT, max_distinct_values=2 * SCORE_BAND_COUNT)

    def flag_band(band_index: int, batch: Batch) -> Floats:
        batch_scores = get_scores(batch)
        return np.where(np.isnan(batch_scores), np.nan, bands.assign_levels(batch_scores) == band_index)

    edges = [np.format_float_positional(edge, 3, fractional=False, trim="-") for edge in bands.starts]
    for band_index in range(len(bands)):
        limits = []
        if band_index > 0:  # the first edge is one applicant's score, so it is not shown
            limits.append(f"from {edges[band_index]}")
        if band_index + 1 < len(edges):
            limits.append(f"under {edges[band_index + 1]}")
        flag_subset = partial(flag_band, band_index)
        yield Outcome(
            name=f"repayment_band_{band_index + 1}",
            kind="band",
            meaning=f"Calibration: repaid, of scores {' to '.join(limits) or 'of any size'}",
            compute_values=restrict_to_subset(flag_repaid, flag_subset),
            flag_subset=flag_subset,
        )
