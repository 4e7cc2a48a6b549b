"""The executive summary, which the page, the workbook, the terminal and a notebook all open with."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.rendering.market_summary import list_market_items
from proxygap.tasks.rendering.provenance import describe_scope, get_institution
from proxygap.tasks.report.attributes import split_attribute_results
from proxygap.tasks.report.codes import Area, FindingStatus
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import join_words, pluralize_noun
from proxygap.tasks.report.outcome_summary import list_outcome_items
from proxygap.tasks.report.sections import Presentation
from proxygap.tasks.report.sentences import describe_headline_method
from proxygap.tasks.report.summary_items import KeyFinding, MatrixCell, MatrixRow, Priority, SummaryItem
from proxygap.tasks.report.warnings import list_data_warnings

MAX_KEY_FINDINGS = 3  # with the matrix, they fit on one printed page
MAX_WARNINGS = 2
MISSING_ANALYSIS_HINTS = {
    Area.underwriting: "The input lacks approvals or denials.",
    Area.pricing: "Name a price with --outcome.",
    Area.steering: "Name a product or channel with --outcome.",
    Area.redlining: "Name the lender and its market with --lender and --market.",
    Area.models: "Name a model's score with --model-score.",
}
LEGEND = (
    "A positive figure means that the group fares worse; pp is percentage points, bp basis points, and AIR the "
    "adverse impact ratio. Adverse and favorable gaps are statistically significant, and are not shown to be within "
    "the tolerance. Neither inconclusive nor insufficient data rules out a gap."
)


@dataclass(frozen=True, kw_only=True)
class ExecutiveSummary:
    institution: str  # empty if unknown
    is_simulated: bool
    scope: Mapping[str, str]  # by label, starting with the institution, the period and the preparer
    headline: str
    group_labels: Mapping[str, str]  # the matrix's columns
    matrix: Mapping[Area, Sequence[MatrixRow]]  # every area; one that was not analyzed has a row that says so
    matrix_notes: Sequence[str]
    findings: Sequence[KeyFinding]  # the most material first; each has its `status_text`
    warnings: Sequence[str]  # the first of each kind that could change a finding


def build_executive_summary(report: Report, presentations: Sequence[Presentation]) -> ExecutiveSummary:
    attribute_reports = split_attribute_results(report)
    builders = [list_outcome_items, *(build for part in presentations for build in part.summary_items)]
    items = [item for part in attribute_reports for build in builders for item in build(part)]
    items += list_market_items(report)
    rows = _merge_rows([item for item in items if isinstance(item, MatrixRow)])
    groups = [
        group
        for part in attribute_reports
        for group in part.manifest.settings.groups
        if group != part.manifest.settings.reference_group
    ]
    shown_groups = [group for group in groups if _has_result(rows, group)] or groups
    notes = [LEGEND, *map(describe_headline_method, attribute_reports)]
    if omitted_labels := [GROUP_LABELS[group] for group in groups if group not in shown_groups]:
        notes.append(f"Insufficient data for every measure: {join_words(omitted_labels)}.")
    findings, warnings = _rank_findings(items), list_data_warnings(report)
    material_warnings: dict[str, str] = {}
    for warning in warnings:
        if warning.affects_findings:
            material_warnings.setdefault(warning.code, warning.text)
    return ExecutiveSummary(
        institution=get_institution(report.manifest),
        is_simulated=report.manifest.is_simulated,
        scope=describe_scope(report),
        headline=_describe_result(rows, findings),
        group_labels={group: GROUP_LABELS[group] for group in shown_groups},
        matrix={
            area: [row for row in rows if row.area is area] or [_make_missing_row(area)] for area in Area
        },
        matrix_notes=notes,
        findings=findings,
        warnings=list(material_warnings.values()),
    )


def _merge_rows(rows: Sequence[MatrixRow]) -> list[MatrixRow]:
    """Join the attributes' rows of the same measure."""
    merged: dict[tuple[Area, str], MatrixRow] = {}
    for row in rows:
        first = merged.setdefault((row.area, row.label), row)
        merged[row.area, row.label] = replace(first, cells={**first.cells, **row.cells})
    return list(merged.values())


def _has_result(rows: Sequence[MatrixRow], group: str) -> bool:
    return any(
        group in row.cells and row.cells[group].status is not FindingStatus.insufficient_data for row in rows
    )


def _make_missing_row(area: Area) -> MatrixRow:
    cell = MatrixCell(
        status=FindingStatus.insufficient_data, status_text="", figure=MISSING_ANALYSIS_HINTS[area]
    )
    return MatrixRow(area=area, label="Not analyzed", spanning_cell=cell, is_analyzed=False)


def _rank_findings(items: Sequence[SummaryItem]) -> list[KeyFinding]:
    findings = sorted(
        (
            replace(item, status_text=item.status_text or item.status.replace("_", " "))
            for item in items
            if isinstance(item, KeyFinding)
        ),
        key=lambda finding: (finding.priority, -finding.size),
    )
    return [finding for finding in findings if finding.priority is not Priority.none] or findings


def _iterate_cells(rows: Sequence[MatrixRow]) -> Iterator[MatrixCell]:
    for row in rows:
        yield from [row.spanning_cell] if row.spanning_cell else row.cells.values()


def _describe_result(rows: Sequence[MatrixRow], findings: Sequence[KeyFinding]) -> str:
    adverse_areas = {finding.area for finding in findings if finding.status is FindingStatus.adverse}
    if adverse_areas:
        return f"There are adverse findings in {join_words([area.name for area in Area if area in adverse_areas])}."
    counts = Counter(cell.status for cell in _iterate_cells(rows))
    if counts[FindingStatus.adverse]:
        return "A raw gap is adverse, and no gap is adverse after controls."
    if set(counts) <= {FindingStatus.insufficient_data}:
        return "The data are insufficient for any finding."
    if count := counts[FindingStatus.inconclusive]:
        verb = "is" if count == 1 else "are"
        return f"No finding is adverse, but {pluralize_noun(count, 'result')} {verb} inconclusive."
    return "No finding is adverse."
