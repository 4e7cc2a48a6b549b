"""The page's section on each outcome: the examiner's table, and then the gaps before and after controls."""

from collections.abc import Iterator, Sequence

from proxygap.tasks.analyses.disparities.examiner_tables import tabulate_decisions, tabulate_means
from proxygap.tasks.report.amounts import Row, describe_gap_unit
from proxygap.tasks.report.checks import WARNED_NOTES
from proxygap.tasks.report.codes import FindingStatus
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import (
    Finding,
    get_outcome_area,
    list_compared_outcomes,
    list_findings,
    pair_outcomes,
)
from proxygap.tasks.report.labels import format_estimator_name
from proxygap.tasks.report.section_figures import (
    SUPPRESSED_LABEL,
    build_findings_chart,
    format_decimal,
    format_gap_cell,
    make_status_cell,
)
from proxygap.tasks.report.sections import Section, TextTable
from proxygap.tasks.report.selection import select_overall_rows
from proxygap.tasks.report.sentences import (
    SMALL_COUNT_REASONS,
    describe_controls,
    describe_criteria,
    describe_finding,
    describe_population,
    describe_prediction_interval,
    describe_robustness,
)


def build_outcome_sections(report: Report) -> Iterator[Section]:
    """A section for approval, and one for each outcome column, raw and adjusted."""
    outcomes = [
        outcome
        for outcome in list_compared_outcomes(report)
        if outcome["kind"] in ("approval", "column", "adverse_category")
    ]
    for index, (raw, adjusted) in enumerate(pair_outcomes(outcomes)):
        yield _build_outcome_section(report, f"outcome-{index}", raw, adjusted)


def _build_outcome_section(report: Report, key: str, raw: Row, adjusted: Row | None) -> Section:
    raw_findings = list_findings(report, raw)
    adjusted_findings = list_findings(report, adjusted) if adjusted else []
    charts = []
    if any(finding.headline["gap"] is not None for finding in raw_findings):
        charts.append(build_findings_chart("Raw gap", raw_findings, shares_axis_with=adjusted_findings))
        if adjusted_findings:
            charts.append(
                build_findings_chart("Adjusted gap", adjusted_findings, shares_axis_with=raw_findings)
            )
    notes = [] if raw["kind"] == "approval" else [describe_population(raw)]
    notes += [describe_criteria(raw_findings[0].headline, raw)]
    if adjusted and raw["kind"] == "approval":
        notes.append("The adjusted odds ratio is from a logit on the controls and the groups.")
        odds_ratio_rows = [_get_odds_ratio_row(report, finding) for finding in adjusted_findings]
        if any(row and row["estimator"] == "linear" for row in odds_ratio_rows):
            notes.append(
                "Under linear, the groups are the proxy's probabilities, which tends to overstate it."
            )
    tabulate_rates = tabulate_decisions if raw["kind"] == "approval" else tabulate_means
    return Section(
        key=key,
        area=get_outcome_area(raw),
        title="Approvals and denials" if raw["kind"] == "approval" else raw["label"],
        opening_tables=[
            *tabulate_rates(report, raw),
            _tabulate_gaps(report, raw_findings, adjusted_findings),
        ],
        paragraphs=[
            _describe_in_full(finding)
            for finding in adjusted_findings or raw_findings
            if finding.headline["reason"] not in SMALL_COUNT_REASONS
        ],
        charts=charts,
        notes=notes,
    )


def _describe_in_full(finding: Finding) -> str:
    row = finding.headline
    sentences = [
        describe_finding(row, finding.outcome),
        describe_prediction_interval(finding),
        describe_robustness(finding),
    ]
    if row["gap"] is not None and row["note"] and row["note_code"] not in WARNED_NOTES:
        sentences.append(f"Note: {row['note'].replace('`', '')}.")
    return " ".join(filter(None, sentences))


def _tabulate_gaps(
    report: Report, raw_findings: Sequence[Finding], adjusted_findings: Sequence[Finding]
) -> TextTable:
    raw = raw_findings[0].outcome
    caption = f"The gap {describe_gap_unit(raw)}"
    header = ["Group", "Raw gap (range)", "Finding"]
    rows = [[finding.label, *_format_gap_cells(finding)] for finding in raw_findings]
    if adjusted_findings:
        caption += f". It is adjusted for {describe_controls(adjusted_findings[0].outcome)}"
        header += ["Adjusted gap (range)", "Finding", "Explained"]
        for row, finding in zip(rows, adjusted_findings, strict=True):
            row += [*_format_gap_cells(finding), finding.share_explained_text or "-"]
    if adjusted_findings and raw["kind"] == "approval":
        header.append("Adjusted denial odds ratio")
        for row, finding in zip(rows, adjusted_findings, strict=True):
            row.append(_format_odds_ratio(_get_odds_ratio_row(report, finding), finding))
    return TextTable(header=header, rows=rows, caption=caption)


def _format_gap_cells(finding: Finding) -> list[str]:
    return [format_gap_cell(finding.headline, finding.outcome), make_status_cell(finding.headline)]


def _get_odds_ratio_row(report: Report, finding: Finding) -> Row | None:
    """The leading estimator's row if it has an odds ratio, and otherwise `linear`'s."""
    if finding.status is FindingStatus.insufficient_data:
        return None
    fallback_rows = select_overall_rows(
        report.tables["disparities"],
        outcome=finding.outcome["outcome"],
        applicant_group=finding.headline["applicant_group"],
    )
    # A format-1 report has it on `reported`, or without reported groups on `linear`.
    estimators = ("reported", "linear") if report.manifest.is_earlier_format else ("linear",)
    rows = [finding.headline, *(row for row in fallback_rows if row["estimator"] in estimators)]
    return next((row for row in rows if row["denial_odds_ratio"] is not None), None)


def _format_odds_ratio(row: Row | None, finding: Finding) -> str:
    if row is None:
        return SUPPRESSED_LABEL
    point, low, high = (format_decimal(row[f"denial_odds_ratio{suffix}"]) for suffix in ("", "_low", "_high"))
    estimator = "" if row["estimator"] == finding.headline["estimator"] else f", {format_estimator_name(row)}"
    return f"{point} ({low} to {high}){estimator}"
