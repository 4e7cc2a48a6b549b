"""The terminal summary of a report: the key findings, and then a table for each outcome."""

import textwrap
from collections.abc import Sequence

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.rendering.market_sections import list_reverse_sentences, tabulate_peer_gaps
from proxygap.tasks.rendering.provenance import NOT_STATED
from proxygap.tasks.rendering.redlining_section import list_cautions
from proxygap.tasks.rendering.summary import ExecutiveSummary, build_executive_summary
from proxygap.tasks.report.accounting import summarize_statuses
from proxygap.tasks.report.amounts import describe_gap_unit, format_gap, format_interval, format_signed_gap
from proxygap.tasks.report.attributes import split_attribute_results
from proxygap.tasks.report.codes import FindingStatus
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import (
    REVERSED,
    Finding,
    get_deciding_estimate,
    get_headline_estimator,
    list_findings,
    list_headline_outcomes,
)
from proxygap.tasks.report.labels import format_estimator_name, format_segment, join_words
from proxygap.tasks.report.mapping import LINE_WIDTH, describe_mapping
from proxygap.tasks.report.ranking import rank_segments
from proxygap.tasks.report.section_figures import format_count, format_decimal
from proxygap.tasks.report.sections import Presentation
from proxygap.tasks.report.sentences import (
    SMALL_COUNT_REASONS,
    describe_criteria,
    describe_finding,
    describe_headline_method,
    describe_population,
    format_status,
)
from proxygap.tasks.report.shortfalls import (
    list_area_years,
    list_shortfall_sentences,
    select_latest_year,
    summarize_shortfalls,
)
from proxygap.tasks.report.warnings import list_data_warnings

MAX_SEGMENT_ROWS = 20  # per outcome, of the flagged segments

Paragraph = list[str]


def render_terminal_summary(report: Report, presentations: Sequence[Presentation]) -> str:
    """The key findings, each outcome's gaps, the tables of `presentations`, and then how the input was read."""
    paragraphs = [_describe_key_findings(build_executive_summary(report, presentations))]
    for part in split_attribute_results(report):
        for index, outcome in enumerate(list_headline_outcomes(part)):
            table = _tabulate_findings(
                list_findings(part, outcome), get_headline_estimator(part), is_main=not index
            )
            paragraphs.append([*table, *([] if index else _wrap_text(describe_headline_method(part)))])
        paragraphs.append(_describe_segments(part))
        for presentation in presentations:
            paragraphs += [_indent_sentences(*build(part)) for build in presentation.summary_sentences]
            paragraphs += [
                [*_wrap_text(table.caption), *_align_columns([table.header, *table.rows])]
                for build in presentation.summary_tables
                for table in build(part)
            ]
    paragraphs += _describe_market(report)
    # The counts by status include the companies and trusts.
    warnings = [
        warning.text for warning in list_data_warnings(report) if warning.code != "companies_excluded"
    ]
    statuses = summarize_statuses(report.tables["accounting"], report.manifest)
    closing = [
        *(line for warning in warnings for line in _wrap_text(warning)),
        *describe_mapping(report.manifest.sources),
        *(line for sentence in statuses for line in _wrap_text(sentence)),
    ]
    if report.directory:
        page_hint = " (open report.html)" if report.manifest.map_boundaries is not None else ""
        closing.append(f"Report: {report.directory}{page_hint}")
    return "\n\n".join("\n".join(lines) for lines in [*paragraphs, closing] if lines)


def _wrap_text(text: str) -> Paragraph:
    return textwrap.wrap(text, LINE_WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def _describe_key_findings(summary: ExecutiveSummary) -> Paragraph:
    subjects = [
        summary.scope[name] for name in ("Institution", "Period") if summary.scope[name] != NOT_STATED
    ]
    lines = _wrap_text(f"Findings{' for ' if subjects else ''}{', '.join(subjects)}: {summary.headline}")
    for number, finding in enumerate(summary.findings, 1):
        lines += _wrap_text(
            f"{number}. {finding.area}, {finding.status_text}. {finding.statement} {finding.detail}"
        )
        lines += _wrap_text(f"    Next: {finding.next_step}")
        lines += (
            [f"      {finding.command}"] if finding.command else []
        )  # unwrapped, so that it can be copied
    return lines


def _describe_market(report: Report) -> list[Paragraph]:
    """A sentence for each flagged shortfall and each outcome of reverse redlining, and the gaps beside the peers'."""
    paragraphs = []
    if area_years := list_area_years(report):
        sentences = [*list_shortfall_sentences(area_years), *list_cautions(select_latest_year(area_years))]
        paragraphs.append(
            _indent_sentences(f"Redlining: {summarize_shortfalls(report, area_years)}", *sentences)
        )
    if sentences := list_reverse_sentences(report):
        paragraphs.append(
            _indent_sentences("Reverse redlining, against the lender's other tracts:", *sentences)
        )
    return paragraphs + [
        [*_wrap_text(f"Beside peers. {table.caption}"), *_align_columns([table.header, *table.rows])]
        for table in tabulate_peer_gaps(report)
    ]


def _indent_sentences(heading: str = "", *sentences: str) -> Paragraph:
    return [*_wrap_text(heading), *(line for sentence in sentences for line in _wrap_text(f"  {sentence}"))]


def _tabulate_findings(findings: Sequence[Finding], estimator: str, *, is_main: bool) -> Paragraph:
    """A row per group with enough applications. The main outcome also has the standard estimators' gaps."""
    outcome, reference = findings[0].outcome, GROUP_LABELS[findings[0].headline["reference_group"]]
    shown = [finding for finding in findings if finding.status is not FindingStatus.insufficient_data]
    rows = [_list_cells(finding, estimator, is_main=is_main) for finding in shown]
    header = [name for name in rows[0] if any(row[name] not in ("", "-") for row in rows)] if rows else []
    lines = _wrap_text(f"{outcome['label']}: the gap from {reference}, {describe_gap_unit(outcome)}.")
    lines += _align_columns([header, *([row[name] for name in header] for row in rows)]) if rows else []
    if outcome["kind"] == "column" and not outcome["adjusts"]:
        lines += _wrap_text(
            f"  {describe_population(outcome)} {describe_criteria(findings[0].headline, outcome)}"
        )
    suppressed = [finding for finding in findings if finding not in shown]
    small_labels = [
        finding.label for finding in suppressed if finding.headline["reason"] in SMALL_COUNT_REASONS
    ]
    if small_labels:
        lines += _wrap_text(f"  Insufficient data, with too few applications: {join_words(small_labels)}.")
    for finding in suppressed:
        if finding.label not in small_labels:
            lines += _wrap_text(f"  {describe_finding(finding.headline, outcome)}")
    return lines


def _list_cells(finding: Finding, estimator: str, *, is_main: bool) -> dict[str, str]:
    """By column heading. The remark names the row's estimator if that is not `estimator`."""
    row, outcome, explained = (
        get_deciding_estimate(finding.headline),
        finding.outcome,
        finding.share_explained_text,
    )
    remarks = [explained if explained == REVERSED else f"{explained} explained"] if explained else []
    remarks += [] if row["estimator"] == estimator else [f"by {row['estimator']}"]
    return {
        "": f"  {finding.label}",
        "count": format_count(row["applications"], "-"),
        "gap": format_gap(row["gap"], outcome),
        "range": format_interval(row, outcome),
        "AIR": format_decimal(row["approval_ratio"], "-") if outcome["higher_is_better"] else "",
        "finding": format_status(finding.headline),
        **{
            format_estimator_name(estimate): format_gap(estimate["gap"], outcome)
            for estimate in finding.standard_estimates
            if is_main
        },
        " ": ", ".join(remarks),
    }


def _describe_segments(report: Report) -> Paragraph:
    lines = []
    for ranking in rank_segments(report, MAX_SEGMENT_ROWS):
        outcome, table = ranking.outcome, []
        for row in ranking.top_findings[: ranking.flagged_count]:
            estimate = get_deciding_estimate(row)
            table.append(
                [
                    f"    {format_segment(row, report.manifest)}: {GROUP_LABELS[row['applicant_group']]}",
                    format_signed_gap(estimate["gap"], outcome),
                    format_interval(estimate, outcome),
                    f"{format_count(row['applications'], '-')} applications",
                    format_status(row),
                    f"by {estimate['estimator']}",
                ]
            )
        lines += [*_wrap_text(f"  {ranking.statement}"), *_align_columns(table)]
        if ranking.flagged_count > len(table):
            lines.append(f"    and {ranking.flagged_count - len(table):,} more, in findings.parquet")
    return ["Segments, after allowing for the number tested:", *lines] if lines else []


def _align_columns(table: Sequence[Sequence[str]]) -> Paragraph:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in table
    ]
