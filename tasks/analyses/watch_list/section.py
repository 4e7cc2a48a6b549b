"""The watch list on the page and on the terminal."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.analyses.disparities.segment_section import (
    MAX_CHARTED_SEGMENTS,
    MAX_PAGE_SEGMENTS,
    format_chart_label,
)
from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.domain.minimum_counts import MIN_REPORTED_APPLICATIONS
from proxygap.tasks.report.amounts import Row, describe_gap_unit, format_gap
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import list_headline_outcomes
from proxygap.tasks.report.labels import describe_segment_columns, format_segment
from proxygap.tasks.report.manifest import Manifest
from proxygap.tasks.report.section_figures import (
    build_interval,
    format_count,
    format_gap_cell,
    format_p_value,
    get_gap_axis_label,
    label_with_unit,
)
from proxygap.tasks.report.sections import IntervalChart, Section, TextTable, compute_axis_limits
from proxygap.tasks.report.selection import filter_rows

MAX_TERMINAL_SEGMENTS = 10


def build_watch_list_section(report: Report) -> Iterator[Section]:
    """The top segments of the first outcome and of any other that has a flag, and every gap's decomposition."""
    watch_lists = _list_watch_lists(report)
    if not watch_lists:
        return
    charts, tables = [], []
    for index, (outcome, rows) in enumerate(watch_lists):
        if index == 0 or _count_flagged_segments(rows):
            top_rows = _select_top_rows(rows, MAX_PAGE_SEGMENTS)
            charts.append(_build_chart(outcome, top_rows, report.manifest))
            tables.append(_tabulate_segments(outcome, top_rows, report.manifest))
    introduction = (
        f"By {describe_segment_columns(report.manifest)}. Each gap "
        "is partially pooled: the fewer applications a segment has, the nearer its gap is to the mean of all "
        "segments. Segments are ranked by the pooled gap of the group that fares worst in them. A "
        "flag rests on the segment's own applications alone, with false discoveries held to 5%."
    )
    yield Section(
        key="watch-list",
        title="Watch list",
        paragraphs=[introduction, *(_describe_flags(outcome, rows) for outcome, rows in watch_lists)],
        charts=charts,
        opening_tables=tables,
        tables=[_tabulate_decomposition(report, [outcome for outcome, _ in watch_lists])],
        notes=[
            "The within part is the segments' own gaps, averaged over the group's applications. The between part "
            "is the rest, from which segments each group uses.",
            "watch_list.parquet holds every segment and group. A segment with under "
            f"{MIN_REPORTED_APPLICATIONS} applications in either group gets the mean of all segments.",
        ],
    )


def summarize_watch_list(report: Report) -> Iterator[TextTable]:
    """The top segments of each outcome that has a flag."""
    for outcome, rows in _list_watch_lists(report):
        if _count_flagged_segments(rows):
            yield TextTable(
                header=[f"Watch list: {label_with_unit(outcome)}", "group", "pooled gap (range)", "flagged"],
                rows=[
                    [f"  {label}", group, format_gap_cell(row, outcome), _format_flag(row)]
                    for row in _select_top_rows(rows, MAX_TERMINAL_SEGMENTS, has_other_flags=False)
                    for label, group in [_get_labels(row, report.manifest)]
                ],
            )


def _list_watch_lists(report: Report) -> list[tuple[Row, pa.Table]]:
    if "watch_list" not in report.tables:
        return []
    return [
        (outcome, rows)
        for outcome in list_headline_outcomes(report)
        if len(rows := filter_rows(report.tables["watch_list"], outcome=outcome["outcome"]))
    ]


def _count_flagged_segments(rows: pa.Table) -> int:
    return len(pc.unique(filter_rows(rows, flagged=True)["rank"]))


def _describe_flags(outcome: Row, rows: pa.Table) -> str:
    segment_count = pc.max(rows["rank"]).as_py()
    return f"{outcome['label']}: {_count_flagged_segments(rows):,} of {segment_count:,} segments are flagged."


def _select_top_rows(rows: pa.Table, segment_count: int, *, has_other_flags: bool = True) -> list[Row]:
    """The row that sets each top segment's rank, and its first flagged row or, with `has_other_flags`, all."""
    top_rows: list[Row] = []
    for row in rows.filter(pc.less_equal(rows["rank"], segment_count)).to_pylist():
        is_first = not top_rows or top_rows[-1]["rank"] != row["rank"]
        if is_first or (row["flagged"] and (has_other_flags or not top_rows[-1]["flagged"])):
            top_rows.append(row)
    return top_rows


def _get_labels(row: Row, manifest: Manifest) -> tuple[str, str]:
    return f"{row['rank']}. {format_segment(row, manifest)}", GROUP_LABELS[row["applicant_group"]]


def _format_flag(row: Row) -> str:
    period_count = row["consecutive_periods_flagged"] or 0
    if period_count > 1:
        return f"yes, {period_count} periods"
    return "yes" if row["flagged"] else "no"


def _build_chart(outcome: Row, rows: Sequence[Row], manifest: Manifest) -> IntervalChart:
    intervals = [
        build_interval(
            format_chart_label(row["rank"], row, manifest),
            row,
            outcome,
            is_highlighted=row["flagged"],
        )
        for row in rows[:MAX_CHARTED_SEGMENTS]
    ]
    return IntervalChart(
        title=f"{outcome['label']}, pooled; flagged gaps are blue",
        description=f"The partially pooled gaps in the {outcome['phrase']} at the top of the watch list",
        axis_label=get_gap_axis_label(outcome),
        intervals=intervals,
        limits=compute_axis_limits(intervals),
    )


def _tabulate_segments(outcome: Row, rows: Sequence[Row], manifest: Manifest) -> TextTable:
    return TextTable(
        header=[
            "Segment",
            "Group",
            "Applications",
            "In the group",
            "Pooled gap (range)",
            "q-value",
            "Flagged",
        ],
        rows=[
            [
                *_get_labels(row, manifest),
                format_count(row["segment_applications"]),
                format_count(row["applications"]),
                format_gap_cell(row, outcome),
                format_p_value(row["q_value"]),
                _format_flag(row),
            ]
            for row in rows
        ],
        label_column_count=2,
        caption=f"{outcome['label']}: the gap {describe_gap_unit(outcome)}. The top {rows[-1]['rank']}",
        max_printed_rows=MAX_CHARTED_SEGMENTS,
    )


def _tabulate_decomposition(report: Report, outcomes: Sequence[Row]) -> TextTable:
    return TextTable(
        header=["Outcome", "Group", "Overall gap", "Within segments", "Between segments"],
        rows=[
            [
                label_with_unit(outcome),
                GROUP_LABELS[row["applicant_group"]],
                *(format_gap(row[name], outcome) for name in ("gap", "within_gap", "between_gap")),
            ]
            for outcome in outcomes
            for row in filter_rows(report.tables["gap_decomposition"], outcome=outcome["outcome"]).to_pylist()
        ],
        label_column_count=2,
        caption="Each overall gap, in two parts",
    )
