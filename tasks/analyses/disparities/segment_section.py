"""The page's section on segments."""

from collections.abc import Iterator

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.report.amounts import Row, describe_gap_unit
from proxygap.tasks.report.codes import FindingStatus
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import get_deciding_estimate
from proxygap.tasks.report.labels import describe_segment_columns, format_segment
from proxygap.tasks.report.manifest import Manifest
from proxygap.tasks.report.ranking import Ranking, rank_segments
from proxygap.tasks.report.section_figures import (
    build_interval,
    format_count,
    format_gap_cell,
    format_p_value,
    get_gap_axis_label,
    make_status_cell,
)
from proxygap.tasks.report.sections import IntervalChart, Section, TextTable, compute_axis_limits

MAX_CHARTED_SEGMENTS = 20  # these are also the rows that are printed
MAX_PAGE_SEGMENTS = 300


def build_segment_section(report: Report) -> Iterator[Section]:
    """The top segments of the main outcome, and of each other outcome that has a flagged segment."""
    rankings = rank_segments(report, MAX_PAGE_SEGMENTS)
    if not rankings:
        return
    displayed_rankings = [
        ranking
        for index, ranking in enumerate(rankings)
        if ranking.flagged_count or (ranking.tested_count and index == 0)
    ]
    introduction = (
        f"By {describe_segment_columns(report.manifest)}, with false discoveries held to 5% over each "
        "outcome's gaps. Adverse findings come first: in approval, by the denials that they imply beyond the "
        "reference group's rate."
    )
    yield Section(
        key="segments",
        title="Segments, ranked",
        paragraphs=[introduction, *(ranking.statement for ranking in rankings)],
        charts=[_build_ranking_chart(ranking, report.manifest) for ranking in displayed_rankings],
        opening_tables=[_tabulate_ranking(ranking, report.manifest) for ranking in displayed_rankings],
        notes=["findings.parquet holds every segment, and says why a gap is suppressed."],
    )


def _build_ranking_chart(ranking: Ranking, manifest: Manifest) -> IntervalChart:
    outcome = ranking.outcome
    intervals = [
        build_interval(
            format_chart_label(rank, row, manifest),
            get_deciding_estimate(row),
            outcome,
            is_highlighted=row["status"] == FindingStatus.adverse,
        )
        for rank, row in enumerate(ranking.top_findings[:MAX_CHARTED_SEGMENTS], 1)
    ]
    return IntervalChart(
        title=f"{outcome['label']}, by rank; adverse gaps are blue",
        description=f"The top gaps in the {outcome['phrase']}, in segments",
        axis_label=get_gap_axis_label(outcome),
        intervals=intervals,
        limits=compute_axis_limits(intervals),
    )


def _tabulate_ranking(ranking: Ranking, manifest: Manifest) -> TextTable:
    outcome = ranking.outcome
    count_columns = {"Applications": "applications"}
    if outcome["kind"] == "approval":
        count_columns["Excess denials"] = "excess_denials"
    rows = []
    for rank, row in enumerate(ranking.top_findings, 1):
        rows.append(
            [
                f"{rank}. {format_segment(row, manifest)}",
                GROUP_LABELS[row["applicant_group"]],
                format_gap_cell(get_deciding_estimate(row), outcome),
                *(format_count(row[column]) for column in count_columns.values()),
                format_p_value(row["q_value"]),
                get_deciding_estimate(row)["estimator"],
                make_status_cell(row),
            ]
        )
    caption = f"{outcome['label']}: the gap {describe_gap_unit(outcome)}"
    if ranking.tested_count > len(rows):
        caption += f". The top {len(rows)}"
    header = ["Segment", "Group", "Gap (range)", *count_columns, "q-value", "Estimator", "Finding"]
    return TextTable(
        header=header, rows=rows, label_column_count=2, caption=caption, max_printed_rows=MAX_CHARTED_SEGMENTS
    )


def format_chart_label(rank: int, row: Row, manifest: Manifest) -> str:
    return f"{rank}. {format_segment(row, manifest)}\n{GROUP_LABELS[row['applicant_group']]}"
