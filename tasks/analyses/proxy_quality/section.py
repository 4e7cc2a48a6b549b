"""The page's section on proxy quality."""

from collections.abc import Iterator

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.estimators.registry import ESTIMATORS
from proxygap.tasks.report.amounts import Row, format_gap, get_display_unit
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import (
    get_displayed_threshold,
    list_compared_outcomes,
)
from proxygap.tasks.report.labels import format_estimator_name
from proxygap.tasks.report.section_figures import (
    SUPPRESSED_LABEL,
    format_count,
    format_decimal,
    format_percent,
)
from proxygap.tasks.report.sections import LineChart, Section, TextTable
from proxygap.tasks.report.selection import select_overall_rows


def build_quality_section(report: Report) -> Iterator[Section]:
    """The calibration curves, the classification metrics, and each estimator's error in the backtest."""
    rows = report.tables["proxy_quality"].to_pylist()
    if not rows:
        return
    metric_table = TextTable(
        header=["Group", "Reported", "Precision", "Recall", "Predicted share", "Actual share", "F1", "AUC"],
        rows=[_format_metrics(row) for row in rows],
    )
    calibration_chart = _build_calibration_chart(report)
    yield Section(
        key="quality",
        title="Accuracy of the proxy",
        paragraphs=[
            "On the applicants who reported their group. Precision is how often the likeliest group is "
            "right, and recall how many of a group it finds. A well-calibrated proxy follows the dotted "
            "line."
        ],
        charts=[calibration_chart] if calibration_chart.series else [],
        tables=[metric_table, _tabulate_backtest_errors(report)],
    )


def _build_calibration_chart(report: Report) -> LineChart:
    curves: dict[str, tuple[list[float], list[float]]] = {}
    for row in select_overall_rows(report.tables["calibration"], within="all"):
        if row["actual_share"] is not None:
            predicted, actual = curves.setdefault(GROUP_LABELS[row["applicant_group"]], ([], []))
            predicted.append(100 * row["predicted_share"])
            actual.append(row["actual_share"])
    return LineChart(
        title="Actual share, by predicted share",
        description="Calibration of the proxy",
        axis_label="predicted share, %",
        series=curves,
        shows_diagonal=True,
    )


def _format_metrics(row: Row) -> list[str]:
    label = GROUP_LABELS[row["applicant_group"]]
    if row["within"] != "all":
        label += f", among {GROUP_LABELS[row['within']]}"
    placeholder = SUPPRESSED_LABEL if row["note_code"] else "-"
    proportions = ("precision", "recall", "predicted_share", "actual_share")
    return [
        label,
        format_count(row["support"]),
        *(format_percent(row[column], placeholder) for column in proportions),
        *(format_decimal(row[column], placeholder) for column in ("f1", "auc")),
    ]


def _tabulate_backtest_errors(report: Report) -> TextTable:
    outcome = list_compared_outcomes(report)[0]
    rows = [
        row
        for row in select_overall_rows(report.tables["backtest"], outcome=outcome["outcome"])
        if row["threshold"] in (None, get_displayed_threshold(report))
    ]
    errors_by_estimator: dict[str, list[str]] = {}
    for row in rows:
        estimator = ESTIMATORS[row["estimator"]]
        if estimator.has_point_estimate and not estimator.is_ground_truth:
            error = SUPPRESSED_LABEL if row["error"] is None else format_gap(row["error"], outcome)
            errors_by_estimator.setdefault(format_estimator_name(row), []).append(error)
    return TextTable(
        header=["Estimator", *dict.fromkeys(GROUP_LABELS[row["applicant_group"]] for row in rows)],
        rows=[[label, *errors] for label, errors in errors_by_estimator.items()],
        caption="Each estimator's gap less the reported gap, on the same applicants, in "
        + (get_display_unit(outcome).name or "the column's own unit"),
    )
