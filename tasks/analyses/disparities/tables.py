"""Build the tables `rates`, `disparities`, `retention` and `regression` for one outcome and batch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.declaration import AnalysisContext, OutcomeBatch, Tables
from proxygap.tasks.analyses.disparities.blocks import BlockBuilder, get_block_keys
from proxygap.tasks.analyses.disparities.segment_estimates import collect_segment_estimates
from proxygap.tasks.analyses.disparities.sensitivity import add_tipping_points, build_sensitivity_tables
from proxygap.tasks.estimators.estimate import Estimate
from proxygap.tasks.estimators.group_terms import GroupTerms
from proxygap.tasks.estimators.inputs import EstimationConfig, EstimatorInputs
from proxygap.tasks.estimators.registry import list_estimators
from proxygap.tasks.estimators.sample import Sample
from proxygap.tasks.report.long_form import Block, build_long_table, build_segment_columns
from proxygap.tasks.report.schema import build_table, conform_columns


def build_estimate_tables(context: AnalysisContext, outcome_batch: OutcomeBatch) -> Tables:
    """Each group's rate and gap under every estimator, and the applications that each threshold retains."""
    config, samples, segments = context.config, outcome_batch.samples, outcome_batch.segments
    if outcome_batch.is_overall:
        config = replace(config, unfitted_thresholds=())  # the page charts every threshold
    tabulated = _select_tabulated_models(config, is_overall=outcome_batch.is_overall)
    inputs = EstimatorInputs(samples=samples, config=config, tabulated_models=list(tabulated.values()))
    builder = BlockBuilder(outcome_batch.outcome_name, inputs)
    gap_blocks = add_tipping_points(builder.estimates, builder.build_gaps())
    retention_blocks = []
    if config.has_proxy:
        retention_blocks = _build_retention_blocks(
            outcome_batch.outcome_name, builder.estimates, samples.unweighted
        )
    return {
        "rates": build_long_table("rates", builder.build_rates(), segments, config.groups),
        "disparities": build_long_table(
            "disparities", gap_blocks, segments, config.groups, omitted_group_index=config.reference
        ),
        "retention": build_long_table("retention", retention_blocks, segments, [*config.groups, "all"]),
        **_build_regression_table(outcome_batch, inputs, tabulated),
        **build_sensitivity_tables(context, outcome_batch, builder.estimates, gap_blocks),
        **collect_segment_estimates(context, outcome_batch, builder.estimates),
    }


def _build_retention_blocks(outcome_name: str, estimates: Sequence[Estimate], sample: Sample) -> list[Block]:
    """A block per threshold, of shape (groups + 1, segments). The last row is the total."""
    map_estimate = next(estimate for estimate in estimates if estimate.estimator == "map")
    proxied = sample.without_reported_groups
    baseline_counts = np.vstack([map_estimate.figures["applications"], proxied.totals.applications])
    blocks = []
    for estimate in estimates:
        if estimate.threshold is None:
            continue
        group_counts = estimate.figures["applications"]
        retained_counts = np.vstack([group_counts, group_counts.sum(axis=0)])
        with np.errstate(invalid="ignore"):
            figures = {"applications_kept": retained_counts, "share_kept": retained_counts / baseline_counts}
        blocks.append(Block(keys=get_block_keys(outcome_name, estimate), figures=figures))
    return blocks


def _select_tabulated_models(config: EstimationConfig, *, is_overall: bool) -> dict[str, GroupTerms | float]:
    """By estimator, the models of the table `regression`: every one for the segment `all`, and one for another."""
    leading_name = "reported" if config.has_reported else "linear"
    return {
        estimator.name: estimator.regression_terms
        for estimator in list_estimators(has_reported=config.has_reported, has_proxy=config.has_proxy)
        if estimator.regression_terms is not None and (is_overall or estimator.name == leading_name)
    }


def _build_regression_table(
    outcome_batch: OutcomeBatch, inputs: EstimatorInputs, tabulated: Mapping[str, GroupTerms | float]
) -> Tables:
    """An adjusted outcome's coefficients, from the same fits as its gaps."""
    if not outcome_batch.prepared.specification:
        return {}
    from proxygap.tasks.analyses.disparities.coefficients import describe_terms  # loads SciPy

    segments, segment_indices, rows = outcome_batch.segments, [], []
    for name, terms in tabulated.items():
        for segment_index, summary in inputs.adjusted_effects[terms].summaries.items():
            for row in describe_terms(summary, inputs.config.groups):
                segment_indices.append(segment_index)
                rows.append(
                    {"outcome": outcome_batch.outcome_name, "estimator": name, **summary.statistics, **row}
                )
    table = build_table("regression", rows)
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    for name, column in build_segment_columns(segments).items():
        columns[name] = column.take(pa.array(segment_indices, pa.int32()))
    return {"regression": conform_columns("regression", columns, segments.by)}
