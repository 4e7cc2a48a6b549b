"""Compare a period's report with earlier ones. An alert is a row of the table `alerts`, and holds aggregates only."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS
from proxygap.tasks.monitoring import comparability
from proxygap.tasks.monitoring.consecutive_flags import SUBJECT_COLUMNS, list_flagged_subjects
from proxygap.tasks.monitoring.history import group_by_attribute, list_report_alerts
from proxygap.tasks.monitoring.shortfall_alerts import check_shortfalls
from proxygap.tasks.report.amounts import (
    Row,
    append_unit,
    format_gap,
    format_interval,
    format_size,
    get_gap_sign,
)
from proxygap.tasks.report.attributes import split_attribute_results
from proxygap.tasks.report.codes import FindingStatus
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import (
    get_deciding_estimate,
    list_compared_outcomes,
    list_headline_outcomes,
)
from proxygap.tasks.report.ranking import rank_segments
from proxygap.tasks.report.selection import filter_rows, select_overall_rows
from proxygap.tasks.report.sentences import get_suppression_cause
from proxygap.tasks.stats.normal import CRITICAL_Z, compute_critical_z
from proxygap.tasks.validation.registry import format_issue

FALSE_ALERT_RATE = 0.01  # family-wise, of a period's overall `change` alerts, and again of its segments'
MAX_SEGMENT_ALERTS = 20  # per outcome, from the top of its ranking
SEGMENT_LOOKBACK_REPORTS = 3  # a segment's alert is new if this many previous reports lack it

AlertRow = dict[str, Any]
GapIndex = Mapping[tuple[str, str, str, str], Row]  # by segment, outcome, group and estimator


def compute_alerts(current: Report, earlier_reports: Sequence[Report], tolerance: float) -> list[AlertRow]:
    """The alerts of every attribute in `current`.

    `earlier_reports` are oldest first. `tolerance` is the setting under [alerts], not the findings' tolerance.
    """
    earlier_by_attribute = group_by_attribute(earlier_reports)
    attribute_reports = split_attribute_results(current)
    alerts = []
    for report in attribute_reports:
        attribute = report.manifest.attribute
        for alert in _compute_attribute_alerts(report, earlier_by_attribute.get(attribute, []), tolerance):
            if len(attribute_reports) > 1 and "applicant_group" not in alert:
                alert["message"] = f"By {attribute}: {alert['message']}"
            alerts.append({"period": current.manifest.period, "attribute": attribute, "is_new": True} | alert)
    return [*alerts, *check_shortfalls(current, earlier_reports[-SEGMENT_LOOKBACK_REPORTS:])]


def _compute_attribute_alerts(
    current: Report, earlier_reports: Sequence[Report], tolerance: float
) -> list[AlertRow]:
    comparable_reports = [
        report for report in earlier_reports if not comparability.list_changed_settings(report, current)
    ]
    overall_alerts = list(_check_overall_tolerance(current, comparable_reports, tolerance))
    alerts = [
        *overall_alerts,
        *_check_segment_tolerance(current, comparable_reports, tolerance, overall_alerts),
        *_check_watch_list(current, comparable_reports),
        *_check_missing_estimates(current),
    ]
    if comparable_reports:
        previous = comparable_reports[-1]
        if not comparability.has_different_format(previous, current):
            for index_gaps in (_index_overall_gaps, _index_segment_gaps):
                alerts += _check_gap_changes(previous, current, index_gaps)
        alerts += _check_coverage_losses(previous, current)
    return alerts


def _build_gap_alert(code: str, row: Row, description: str) -> AlertRow:
    segment_suffix = "" if row["segment"] == "all" else f", {row['segment']}"
    message = f"{GROUP_LABELS[row['applicant_group']]}, {row['outcome']}{segment_suffix}: {description}"
    return {
        "alert": code,
        "code": code,
        **{column: row[column] for column in SUBJECT_COLUMNS},
        "message": message,
    }


def _build_tolerance_alert(row: Row, outcome: Row, tolerance: float, *, is_new: bool) -> AlertRow:
    description = (
        f"the gap is {format_gap(row['gap'], outcome)} percentage points, and its whole range "
        f"({format_interval(row, outcome)}) is past the tolerance of {format_size(tolerance, outcome)}."
    )
    return _build_gap_alert("tolerance", row, description) | {"is_new": is_new}


def _exceeds_tolerance(row: Row, tolerance: float) -> bool:
    """Whether the gap's entire interval lies outside [-tolerance, tolerance]."""
    return bool(get_gap_sign(row)) and min(abs(row["gap_low"]), abs(row["gap_high"])) > tolerance


def _has_exceeded_tolerance(row: Row, earlier_reports: Sequence[Report], tolerance: float) -> bool:
    """Whether this gap's interval exceeded `tolerance` earlier, and its point estimate has exceeded it ever since.

    Without this hysteresis, sampling noise would renew the alert.
    """
    for report in reversed(earlier_reports):
        findings = select_overall_rows(
            report.tables["findings"], outcome=row["outcome"], applicant_group=row["applicant_group"]
        )
        if not findings:
            return False
        earlier_estimate = get_deciding_estimate(findings[0])
        if get_gap_sign(row) * (earlier_estimate["gap"] or 0) <= tolerance:
            return False
        if _exceeds_tolerance(earlier_estimate, tolerance):
            return True
    return False


def _check_overall_tolerance(
    current: Report, earlier_reports: Sequence[Report], tolerance: float
) -> Iterator[AlertRow]:
    """`tolerance` is a proportion, so it applies only to binary outcomes."""
    for outcome in list_headline_outcomes(current):
        if not outcome["is_binary"]:
            continue
        for finding in select_overall_rows(current.tables["findings"], outcome=outcome["outcome"]):
            row = get_deciding_estimate(finding)
            if _exceeds_tolerance(row, tolerance):
                is_new = not _has_exceeded_tolerance(row, earlier_reports, tolerance)
                yield _build_tolerance_alert(row, outcome, tolerance, is_new=is_new)


def _check_segment_tolerance(
    current: Report, earlier_reports: Sequence[Report], tolerance: float, overall_alerts: Sequence[Row]
) -> Iterator[AlertRow]:
    """Only flagged segments alert, which controls false discoveries. An overall alert supersedes its segments'."""
    superseded_keys = {(alert["outcome"], alert["applicant_group"]) for alert in overall_alerts}
    recent_alerts = list_report_alerts(earlier_reports[-SEGMENT_LOOKBACK_REPORTS:])
    recent_subjects = {tuple(map(alert.get, SUBJECT_COLUMNS)) for alert in recent_alerts}
    for ranking in rank_segments(current, MAX_SEGMENT_ALERTS):
        if not ranking.outcome["is_binary"]:
            continue
        for row in map(get_deciding_estimate, ranking.top_findings):
            if (
                (row["flagged"] or row["status"] == FindingStatus.adverse)
                and _exceeds_tolerance(row, tolerance)
                and (row["outcome"], row["applicant_group"]) not in superseded_keys
            ):
                is_new = tuple(map(row.get, SUBJECT_COLUMNS)) not in recent_subjects
                yield _build_tolerance_alert(row, ranking.outcome, tolerance, is_new=is_new)


def _check_watch_list(current: Report, earlier_reports: Sequence[Report]) -> Iterator[AlertRow]:
    """Alert on the top flags in each numeric outcome, such as a markup, to which no tolerance alert applies."""
    if "watch_list" not in current.tables:
        return
    recent_subjects = set().union(*map(list_flagged_subjects, earlier_reports[-SEGMENT_LOOKBACK_REPORTS:]))
    for outcome in list_headline_outcomes(current):
        if outcome["is_binary"]:
            continue
        rows = filter_rows(current.tables["watch_list"], outcome=outcome["outcome"], flagged=True)
        for row in rows[:MAX_SEGMENT_ALERTS].to_pylist():
            description = (
                f"flagged on the watch list at rank {row['rank']:,}, with a pooled gap of "
                f"{append_unit(format_gap(row['gap'], outcome), outcome)} (range {format_interval(row, outcome)})."
            )
            is_new = tuple(map(row.get, SUBJECT_COLUMNS)) not in recent_subjects
            yield _build_gap_alert("watch_list", row, description) | {"is_new": is_new}


def _check_missing_estimates(current: Report) -> Iterator[AlertRow]:
    """Alert if every gap of the main outcome is suppressed, since then no tolerance alert can occur."""
    rows = select_overall_rows(
        current.tables["findings"], outcome=list_compared_outcomes(current)[0]["outcome"]
    )
    causes = list(filter(None, map(get_suppression_cause, rows)))
    if causes and all(row["status"] == FindingStatus.insufficient_data for row in rows):
        yield {
            "alert": "unmatched",
            "code": "no_estimate",
            "message": f"No gap can be estimated: {causes[0]}.",
        }


def _check_gap_changes(
    previous: Report, current: Report, index_gaps: Callable[[Report], GapIndex]
) -> Iterator[AlertRow]:
    """Z-test the change in each gap, with a Bonferroni correction. At most one alert per segment, outcome and group.

    Only `reported` is tested if the proxy changed. Otherwise the proxy's bias cancels between the periods.
    """
    previous_rows, current_rows = index_gaps(previous), index_gaps(current)
    outcomes = {row["outcome"]: row for row in list_headline_outcomes(current)}
    changed_outcomes = comparability.find_changed_outcomes(
        previous, current, "controls", "population", "unit"
    )
    comparable_outcomes = outcomes.keys() - changed_outcomes
    has_same_proxy = not comparability.has_different_proxy(previous, current)
    comparable_keys = [
        key
        for key, row in current_rows.items()
        if key in previous_rows
        and row["outcome"] in comparable_outcomes
        and (has_same_proxy or row["estimator"] == "reported")
    ]
    critical_z = compute_critical_z(FALSE_ALERT_RATE / max(len(comparable_keys), 1))
    is_cumulative = comparability.is_cumulative_extract(previous, current)
    alerted_subjects = set()
    for key in comparable_keys:
        segment, outcome_name, group, estimator = key
        previous_row, current_row = previous_rows[key], current_rows[key]
        gap, variance = current_row["gap"], _compute_gap_variance(current_row)
        if is_cumulative:  # solve for the gap among the added loans
            if current_row["applications"] - previous_row["applications"] < MIN_PROXY_APPLICATIONS:
                continue
            previous_share = previous_row["applications"] / current_row["applications"]
            gap = (gap - previous_share * previous_row["gap"]) / (1 - previous_share)
            variance /= 1 - previous_share
        margin = critical_z * math.sqrt(variance + _compute_gap_variance(previous_row))
        if (segment, outcome_name, group) not in alerted_subjects and abs(gap - previous_row["gap"]) > margin:
            alerted_subjects.add((segment, outcome_name, group))
            outcome = outcomes[outcome_name]
            scope = " among the new loans" if is_cumulative else ""
            description = (
                f"the {estimator} gap moved from {format_gap(previous_row['gap'], outcome)} to "
                f"{append_unit(format_gap(gap, outcome), outcome)}{scope}, which is more than noise."
            )
            yield _build_gap_alert("change", current_row, description)


def _index_overall_gaps(report: Report) -> GapIndex:
    """The unsuppressed `reported` and `weighted` gaps of `all`. Their intervals are sampling error alone."""
    return {
        (row["segment"], row["outcome"], row["applicant_group"], row["estimator"]): row
        for row in select_overall_rows(report.tables["disparities"])
        if row["gap"] is not None and row["estimator"] in ("reported", "weighted")
    }


def _index_segment_gaps(report: Report) -> GapIndex:
    """The watch list's unpooled gaps. A pooled gap would also move with the other segments."""
    gaps = {}
    for row in report.tables["watch_list"].to_pylist() if "watch_list" in report.tables else ():
        if (gap := row["unpooled_gap"]) is not None:
            margin = CRITICAL_Z * row["unpooled_error"]
            key = row["segment"], row["outcome"], row["applicant_group"], row["estimator"]
            gaps[key] = row | {"gap": gap, "gap_low": gap - margin, "gap_high": gap + margin}
    return gaps


def _compute_gap_variance(row: Row) -> float:
    """The sampling variance that the width of the gap's 95% confidence interval implies."""
    return ((row["gap_high"] - row["gap_low"]) / 2 / CRITICAL_Z) ** 2


def _check_coverage_losses(previous: Report, current: Report) -> Iterator[AlertRow]:
    """Alert on a rise in the share of rows with no tract, listed name or reported group."""
    for issue in comparability.check_missing_shares(previous, current):
        if issue.parameters["after"] > issue.parameters["before"]:
            yield {
                "alert": "unmatched",
                "code": f"missing_{issue.parameters['field']}",
                "message": format_issue(issue),
            }
