"""Convert a report's figures to the table cells and chart intervals of a `Section`."""

from collections.abc import Sequence

from proxygap.tasks.report.amounts import (
    Row,
    convert_gap,
    format_gap,
    format_interval,
    format_mean,
    get_display_unit,
    is_impossible,
)
from proxygap.tasks.report.findings import Finding, is_weakly_identified
from proxygap.tasks.report.sections import Interval, IntervalChart, compute_axis_limits
from proxygap.tasks.report.sentences import format_status


class SuppressedCell(str):
    """The text of a table cell whose figure is suppressed. The page styles it by this type."""


SUPPRESSED_LABEL = SuppressedCell("suppressed")


class StatusCell(str):
    """The text of a table cell that the page draws as a badge of its `status`."""

    status: str


def make_status_cell(row: Row) -> StatusCell:
    """For a row of the findings table."""
    cell = StatusCell(format_status(row))
    cell.status = row["status"]
    return cell


def format_percent(value: float | None, placeholder: str = SUPPRESSED_LABEL) -> str:
    """`placeholder` replaces None, and a value outside 0 to 100%, which only an extrapolation can give."""
    return f"{value:z.1%}" if value is not None and -1e-9 <= value <= 1 + 1e-9 else placeholder


def format_count(value: float | None, placeholder: str = SUPPRESSED_LABEL) -> str:
    return placeholder if value is None else f"{round(value):,}"


def format_decimal(value: float | None, placeholder: str = SUPPRESSED_LABEL) -> str:
    return placeholder if value is None else f"{value:z.2f}"


def format_p_value(value: float | None) -> str:
    if value is None:
        return "-"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def format_gap_cell(row: Row, outcome: Row) -> str:
    """The gap of `row` with its range in parentheses, or the range alone if there is no point estimate."""
    if row["gap_low"] is None or is_impossible(row["gap"], outcome):
        return SUPPRESSED_LABEL
    if row["gap"] is None:
        return format_interval(row, outcome)
    return f"{format_gap(row['gap'], outcome)} ({format_interval(row, outcome)})"


def wrap_group_label(label: str) -> str:
    """`label` with a line break after each slash, to fit a chart's margin."""
    return label.replace("/", "/\n")


def format_rate(value: float | None, outcome: Row) -> str:
    """A group's rate of a binary outcome, or its mean of an amount."""
    return format_percent(value) if outcome["is_binary"] or value is None else format_mean(value, outcome)


def label_with_unit(outcome: Row) -> str:
    """For a row of a table whose gaps are in several units."""
    symbol = get_display_unit(outcome).symbol
    return outcome["label"] + (f" ({symbol})" if symbol else "")


def get_gap_axis_label(outcome: Row) -> str:
    return f"gap, in {get_display_unit(outcome).name or 'the unit of the column'}"


def convert_to_axis_units(value: float | None, outcome: Row, column: str = "gap") -> float | None:
    """A gap as it is displayed, or a `rate` in percent or in the outcome's own unit."""
    if value is None:
        return None
    return convert_gap(value, outcome) if column == "gap" else value * (100 if outcome["is_binary"] else 1)


def build_interval(
    label: str, row: Row, outcome: Row, *, is_highlighted: bool = True, column: str = "gap"
) -> Interval:
    """`column` of `row` and its range, in axis units. A binary outcome's is clipped to 100 points."""
    values = [row[f"{column}{suffix}"] for suffix in ("", "_low", "_high")]
    if is_impossible(values[0], outcome):
        return Interval(label=label, is_highlighted=is_highlighted)
    if outcome["is_binary"]:
        values = [None if value is None else min(max(value, -1), 1) for value in values]
    point, low, high = (convert_to_axis_units(value, outcome, column) for value in values)
    if low is not None and high is not None and low > high:
        low, high = high, low
    return Interval(
        label=label,
        point=point,
        low=low,
        high=high,
        is_highlighted=is_highlighted,
        is_weakly_identified=is_weakly_identified(row),
    )


def build_findings_chart(
    title: str, findings: Sequence[Finding], *, shares_axis_with: Sequence[Finding] = ()
) -> IntervalChart:
    """Each group's leading gap in one outcome, on an axis that also covers `shares_axis_with`."""
    outcome = findings[0].outcome
    intervals = [
        build_interval(wrap_group_label(finding.label), finding.headline, outcome)
        for finding in (*findings, *shares_axis_with)
    ]
    return IntervalChart(
        title=title,
        description=f"The gaps in {outcome['phrase']}",
        axis_label=get_gap_axis_label(outcome),
        intervals=intervals[: len(findings)],
        limits=compute_axis_limits(intervals),
    )


class NumericCell(str):
    """The text of a table cell, with the number and the number format that a workbook stores instead."""

    value: float
    number_format: str


def make_numeric_cell(value: float | None, text_format: str, number_format: str) -> str:
    """`value` under Python's `text_format` and Excel's `number_format`, or "-" for None."""
    if value is None:
        return "-"
    return _attach_number(format(value, text_format), value, number_format)


def _attach_number(text: str, value: float, number_format: str) -> NumericCell:
    cell = NumericCell(text)
    cell.value, cell.number_format = value, number_format
    return cell


def make_count_cell(value: float | None) -> str:
    return make_numeric_cell(value, "z,.0f", "#,##0")


def make_percent_cell(proportion: float | None) -> str:
    return make_numeric_cell(proportion, "z.1%", "0.0%")


def make_points_cell(proportion: float | None) -> str:
    return make_numeric_cell(None if proportion is None else 100 * proportion, "z.1f", "0.0")


def make_percentile_cell(proportion: float | None) -> str:
    return make_count_cell(None if proportion is None else 100 * proportion)


def make_p_value_cell(value: float | None) -> str:
    return "-" if value is None else _attach_number(format_p_value(value), value, '[<0.001]"<0.001";0.000')
