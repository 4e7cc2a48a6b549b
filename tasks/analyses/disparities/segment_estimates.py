"""Collect the segments' estimates before suppression, for the watch list. They are never written."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.declaration import AnalysisContext, OutcomeBatch, Tables
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.estimate import Estimate
from proxygap.tasks.report.findings_table import ESTIMATORS as LEADING_ESTIMATORS
from proxygap.tasks.report.long_form import build_segment_columns
from proxygap.tasks.stats.normal import CRITICAL_Z, compute_p_value

SEGMENT_ESTIMATES = "segment_estimates"  # the table's name
END_COLUMNS = ("area_gap", "person_gap")  # the gap if it is due wholly to the area, or wholly to the person


def collect_segment_estimates(
    context: AnalysisContext, outcome_batch: OutcomeBatch, estimates: Sequence[Estimate]
) -> Tables:
    """A row per segment, group and estimator that can lead a finding. Small counts are not yet suppressed."""
    if outcome_batch.is_overall or outcome_batch.prepared.description.kind == "band":
        return {}
    segments, config = outcome_batch.segments, context.config
    group_indices, segment_indices = np.indices((len(config.groups), len(segments)), np.int32).reshape(2, -1)
    segment_columns = {
        name: values.take(segment_indices) for name, values in build_segment_columns(segments).items()
    }

    def repeat_label(label: str) -> pa.Array:
        return pa.DictionaryArray.from_arrays(np.zeros_like(group_indices), [label])

    # The keys are nested, since a --by column may have any name.
    keys = pa.StructArray.from_arrays(list(segment_columns.values()), list(segment_columns))
    parts = [
        pa.table(
            {
                "keys": keys,
                "outcome": repeat_label(outcome_batch.outcome_name),
                "estimator": repeat_label(estimate.estimator),
                "applicant_group": pa.DictionaryArray.from_arrays(group_indices, list(config.groups)),
                **{name: values.ravel() for name, values in _get_figures(estimate, config.reference).items()},
            }
        )
        for estimate in estimates
        if estimate.estimator in LEADING_ESTIMATORS
    ]
    return {SEGMENT_ESTIMATES: pa.concat_tables(parts)}


def _get_figures(estimate: Estimate, reference: int) -> dict[str, Floats]:
    """Arrays of shape (groups, segments). `gap` is NaN where it is suppressed for a reason other than its counts."""
    figures = estimate.figures
    counts, gap = figures["applications"], figures["gap"]
    for is_suppressed, _ in estimate.suppression_reasons:
        gap = np.where(is_suppressed, np.nan, gap)
    # A proxy's range also spans assumptions that all segments share, so its ends are kept apart from its error.
    width = figures["gap_high"] - figures["gap_low"]
    prediction_width = figures.get("prediction_high", np.nan) - figures.get("prediction_low", np.nan)
    exact_p_values = figures.get("p_value", np.nan)
    return {
        "segment_applications": np.broadcast_to(counts.sum(axis=0), counts.shape),
        "applications": counts,
        "reference_applications": np.broadcast_to(counts[reference], counts.shape),
        "rate": figures["rate"],
        "gap": gap,
        "error": np.where(np.isnan(prediction_width), width, prediction_width) / (2 * CRITICAL_Z),
        **{name: figures.get(name, np.full_like(gap, np.nan)) for name in END_COLUMNS},
        "p_value": np.where(np.isnan(exact_p_values), compute_p_value(figures["z"]), exact_p_values),
    }
