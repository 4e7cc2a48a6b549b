"""Build the tables `watch_list` and `gap_decomposition` from the segments' estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.declaration import Tables
from proxygap.tasks.analyses.disparities.derived_columns import FALSE_DISCOVERY_RATE
from proxygap.tasks.analyses.disparities.segment_estimates import END_COLUMNS, SEGMENT_ESTIMATES
from proxygap.tasks.analyses.watch_list.schema import COMPARISON_KEYS
from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS, MIN_REPORTED_APPLICATIONS
from proxygap.tasks.estimators.registry import ESTIMATORS
from proxygap.tasks.estimators.suppression import ROUNDING_TOLERANCE
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.findings_table import ADVERSE_SIGNS, build_findings
from proxygap.tasks.report.manifest import RecordedSettings
from proxygap.tasks.report.schema import build_table, conform_columns, convert_to_nullable
from proxygap.tasks.report.selection import filter_rows, select_overall_rows, to_floats
from proxygap.tasks.stats.multiple_testing import compute_q_values
from proxygap.tasks.stats.normal import CRITICAL_Z, compute_p_value
from proxygap.tasks.stats.partial_pooling import pool_estimates

MIN_POOLED_SEGMENTS = 3  # with an estimate of their own; fewer cannot show how segments vary
COUNT_COLUMNS = ("segment_applications", "applications", "reference_applications")


@dataclass(frozen=True, kw_only=True)
class GroupComparison:
    """One group's gaps in one outcome."""

    segment_keys: pa.StructArray
    figures: dict[str, Floats]  # by column of `watch_list`, with an element per segment
    own_gap: Floats  # NaN where the segment's own estimate is not used
    decomposition: Row  # of `gap_decomposition`


def add_watch_list(tables: Mapping[str, pa.Table], settings: RecordedSettings) -> Tables:
    """One attribute's `tables`, with the watch list in place of the segments' unsuppressed estimates.

    It covers each overall finding that has a gap and an adverse direction, under that finding's estimator.
    """
    published = dict(tables)
    estimates = published.pop(SEGMENT_ESTIMATES, None)
    if estimates is None:
        return published
    overall_tables = {name: filter_rows(tables[name], segment="all") for name in ("rates", "disparities")}
    findings = build_findings(published | overall_tables, settings)
    watch_lists, decompositions = [], []
    for outcome in tables["outcomes"].to_pylist():
        outcome_estimates = filter_rows(estimates, outcome=outcome["outcome"])
        comparisons = []
        for finding in select_overall_rows(findings, outcome=outcome["outcome"]):
            if finding["gap"] is not None and finding["adverse_direction"]:
                adverse_sign = ADVERSE_SIGNS[finding["adverse_direction"]]
                if comparison := _pool_segments(outcome_estimates, finding, outcome):
                    comparisons.append(comparison)
        if comparisons:
            watch_lists.append(_build_watch_list(comparisons, adverse_sign, settings.by))
            decompositions += [comparison.decomposition for comparison in comparisons]
    if watch_lists:
        published["watch_list"] = pa.concat_tables(watch_lists)
        published["gap_decomposition"] = build_table("gap_decomposition", decompositions)
    return published


def _pool_segments(estimates: pa.Table, finding: Row, outcome: Row) -> GroupComparison | None:
    """Pool the segments' gaps for the group of the overall `finding`. None if too few have an estimate."""
    rows = filter_rows(estimates, estimator=finding["estimator"], applicant_group=finding["applicant_group"])
    counts = {name: to_floats(rows[name]) for name in COUNT_COLUMNS}
    group_counts, reference_counts = counts["applications"], counts["reference_applications"]
    smaller_count = np.minimum(group_counts, reference_counts) + ROUNDING_TOLERANCE
    is_small = smaller_count < MIN_PROXY_APPLICATIONS
    gap, error, p_values = (to_floats(rows[name]) for name in ("gap", "error", "p_value"))
    gap = np.where(smaller_count > 2 * ROUNDING_TOLERANCE, gap, np.nan)

    # A few applications can agree by chance, so their error is at least that of the study's standard deviation.
    with np.errstate(divide="ignore"):
        min_error = outcome["deviation"] * np.sqrt(1 / group_counts + 1 / reference_counts)
    error = np.where(is_small | (error <= 0), np.maximum(error, min_error), error)
    # Pooling can be inverted, so an estimate from fewer applications would disclose their outcomes.
    is_used = (smaller_count >= MIN_REPORTED_APPLICATIONS) & np.isfinite(gap + error)
    if is_used.sum() < MIN_POOLED_SEGMENTS:
        return None
    own_gap = np.where(is_used, gap, np.nan)
    pooled = pool_estimates(own_gap, error**2)
    fits, limit = [pooled], 1 if outcome["is_binary"] else np.inf
    for end_gap in (
        to_floats(rows[name]) for name in END_COLUMNS
    ):  # pooling cannot average a shared bias away
        if (has_end := is_used & np.isfinite(end_gap)).any():
            fits.append(pool_estimates(np.where(has_end, end_gap, own_gap), error**2))
    centers, margins = (
        np.array([fit.mean for fit in fits]),
        CRITICAL_Z * np.sqrt([fit.variance for fit in fits]),
    )
    is_shown = is_used & ~(is_small & ESTIMATORS[finding["estimator"]].needs_proxy)
    p_values = np.where(is_small, np.maximum(p_values, compute_p_value(np.abs(own_gap) / error)), p_values)
    figures = {
        "gap": pooled.mean.clip(-limit, limit),
        "gap_low": (centers - margins).min(axis=0).clip(-limit, limit),
        "gap_high": (centers + margins).max(axis=0).clip(-limit, limit),
        "own_weight": pooled.own_weight,
        "unpooled_gap": np.where(is_shown, gap, np.nan),
        "unpooled_error": np.where(is_shown, error, np.nan),
        "p_value": np.where(is_used, p_values, np.nan),
    }
    completed_gap = np.where(np.isfinite(gap), gap, pooled.mean)
    if outcome["adjusts"]:  # each segment has its own model, so only the gaps are comparable
        within_gap = float(np.average(completed_gap, weights=group_counts))
    else:
        within_gap = finding["gap"] - _compute_between_gap(estimates, finding, rows, completed_gap)
    decomposition = {name: finding[name] for name in (*COMPARISON_KEYS, "gap")} | {
        "within_gap": within_gap,
        "between_gap": finding["gap"] - within_gap,
        "mean_segment_gap": pooled.common_mean,
    }
    return GroupComparison(
        segment_keys=rows["keys"].combine_chunks(),
        figures=counts | figures,
        own_gap=own_gap,
        decomposition=decomposition,
    )


def _compute_between_gap(
    estimates: pa.Table, finding: Row, group_rows: pa.Table, segment_gaps: Floats
) -> float:
    """The gap that would remain if the group had the reference group's rate in every segment (Kitagawa).

    A proxy understates a small segment's gap, so this part is estimated directly, and the within part is the rest.
    """
    reference_rows = filter_rows(
        estimates, estimator=finding["estimator"], applicant_group=finding["reference_group"]
    )
    reference_counts, group_counts = (
        to_floats(rows["applications"]) for rows in (reference_rows, group_rows)
    )
    rates = np.where(
        reference_counts > ROUNDING_TOLERANCE,
        to_floats(reference_rows["rate"]),
        to_floats(group_rows["rate"]) + segment_gaps,
    )
    share_differences = reference_counts / reference_counts.sum() - group_counts / group_counts.sum()
    return float(np.nansum(share_differences * rates))


def _build_watch_list(
    comparisons: Sequence[GroupComparison], adverse_sign: int, by: Sequence[str]
) -> pa.Table:
    """One outcome's rows. `adverse_sign` is the sign of an adverse gap. Arrays are (segments, groups)."""
    figures = {
        name: np.column_stack([comparison.figures[name] for comparison in comparisons])
        for name in comparisons[0].figures
    }
    own_gap = np.column_stack([comparison.own_gap for comparison in comparisons])
    q_values = figures["q_value"] = compute_q_values(figures["p_value"])
    is_flagged = (q_values < FALSE_DISCOVERY_RATE) & (adverse_sign * own_gap > 0)
    ranks, segment_indices, group_indices = _rank_segments(
        np.where(np.isnan(own_gap), -np.inf, adverse_sign * figures["gap"]),
        figures["segment_applications"].max(axis=1),
    )
    keys = comparisons[0].segment_keys.take(segment_indices)
    columns = {field.name: keys.field(field.name) for field in keys.type}
    for name in COMPARISON_KEYS:
        labels = pa.array([comparison.decomposition[name] for comparison in comparisons])
        columns[name] = labels.dictionary_encode().take(group_indices)
    for name, values in figures.items():
        columns[name] = convert_to_nullable(values[segment_indices, group_indices])
    columns |= {"rank": pa.array(ranks), "flagged": pa.array(is_flagged[segment_indices, group_indices])}
    return conform_columns("watch_list", columns, by)


def _rank_segments(scores: Floats, sizes: Floats) -> tuple[Integers, Integers, Integers]:
    """Each row's rank, segment index and group index, from `scores` of shape (segments, groups).

    Segments descend by their highest score and then by `sizes`. A segment's rows descend by score.
    """
    segment_order = np.lexsort([-sizes, -scores.max(axis=1)])
    group_indices = np.argsort(-scores[segment_order], axis=1, kind="stable").ravel()
    positions = np.arange(len(scores)).repeat(scores.shape[1])
    return positions + 1, segment_order[positions], group_indices
