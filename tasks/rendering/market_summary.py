"""Redlining and reverse redlining in the executive summary."""

from collections.abc import Iterator, Sequence

from proxygap.tasks.domain.market import TRACT_CLASS_LABELS
from proxygap.tasks.rendering.market_sections import describe_reverse_outcome, group_reverse_rows
from proxygap.tasks.rendering.redlining_section import has_significant_shortfall
from proxygap.tasks.report.codes import Area, FindingStatus
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import join_words, pluralize_noun
from proxygap.tasks.report.outcome_summary import make_matrix_cell
from proxygap.tasks.report.shortfalls import AreaYear, describe_shortfall, list_area_years, select_latest_year
from proxygap.tasks.report.summary_items import KeyFinding, MatrixCell, MatrixRow, Priority, SummaryItem

TRACT_CLASS_BY_GROUP = {"black": "majority_black", "hispanic": "majority_hispanic"}


def list_market_items(report: Report) -> Iterator[SummaryItem]:
    """`report` holds every attribute."""
    if areas := select_latest_year(list_area_years(report)):
        cell = _make_shortfall_cell(areas, "majority_minority")
        yield MatrixRow(area=Area.redlining, label="Share in majority-minority tracts", spanning_cell=cell)
        if "race" in report.manifest.settings.attributes:
            cells = {group: _make_shortfall_cell(areas, name) for group, name in TRACT_CLASS_BY_GROUP.items()}
            yield MatrixRow(area=Area.redlining, label="Share in the group's majority tracts", cells=cells)
        yield from _describe_largest_shortfall(areas)
    yield from _list_reverse_items(report)


def _make_shortfall_cell(areas: Sequence[AreaYear], tract_class: str) -> MatrixCell:
    """Inconclusive if the proportion test finds a shortfall that is not flagged."""
    rows = [area.comparisons[tract_class, "applications"].leading_row for area in areas]
    flagged_count = sum(tract_class in area.flagged_rows_by_class for area in areas)
    if not any(row["benchmark_count"] for row in rows):
        return MatrixCell(status=FindingStatus.insufficient_data, status_text="insufficient data")
    if len(areas) == 1:
        benchmark = "peers" if rows[0]["benchmark"] == "peers" else "market"
        figure = f"{rows[0]['lender_share']:.1%}, {benchmark} {rows[0]['benchmark_share']:.1%}"
    else:
        figure = f"{flagged_count} of {len(areas)} markets flagged"
    if flagged_count:
        return MatrixCell(status=FindingStatus.adverse, status_text="adverse", figure=figure)
    if any(map(has_significant_shortfall, rows)):
        return MatrixCell(status=FindingStatus.inconclusive, status_text="inconclusive", figure=figure)
    return MatrixCell(status=FindingStatus.within_tolerance, status_text="not flagged", figure=figure)


def _describe_largest_shortfall(areas: Sequence[AreaYear]) -> Iterator[KeyFinding]:
    flags = [(area, rows) for area in areas for rows in area.flagged_rows_by_class.values()]
    if not flags:
        return
    area, rows = max(flags, key=lambda flag: flag[1][0]["shortfall"])
    other_classes = [
        TRACT_CLASS_LABELS[name] for name in area.flagged_rows_by_class if name != rows[0]["tract_class"]
    ]
    other_areas = [other.name for other in areas if other.flagged_rows_by_class and other is not area]
    details = [f"Also flagged there: {join_words(other_classes)} tracts."] if other_classes else []
    if other_areas:
        names = (
            "; ".join(other_areas)
            if len(other_areas) <= 2
            else pluralize_noun(len(other_areas), "other market")
        )
        details.append(f"Also flagged: {names}.")
    yield KeyFinding(
        area=Area.redlining,
        status=FindingStatus.adverse,
        statement=describe_shortfall(area, rows),
        detail=" ".join(details),
        next_step="On the map, find the tracts with few applications, and review the branches, loan officers and "
        "marketing that serve them.",
        priority=Priority.shortfall,
    )


def _list_reverse_items(report: Report) -> Iterator[SummaryItem]:
    """One key finding for the outcomes that are adverse in some tract class, after controls if there are any."""
    rows_by_outcome = group_reverse_rows(report)
    adjusted_names = {rows[0]["adjusts"] for rows in rows_by_outcome.values()}
    adverse_outcomes = [
        rows
        for name, rows in rows_by_outcome.items()
        if name not in adjusted_names and any(row["status"] == FindingStatus.adverse for row in rows)
    ]
    if not adverse_outcomes:
        return
    first_row = next(row for row in adverse_outcomes[0] if row["status"] == FindingStatus.adverse)
    remark = f" in {first_row['phrase']}, {TRACT_CLASS_LABELS[first_row['tract_class']]} tracts"
    yield MatrixRow(
        area=Area.redlining,
        label="Reverse redlining",
        spanning_cell=make_matrix_cell(first_row, first_row, remark),
    )
    other_phrases = [rows[0]["phrase"] for rows in adverse_outcomes[1:]]
    yield KeyFinding(
        area=Area.redlining,
        status=FindingStatus.adverse,
        status_text="adverse by tract",
        statement=describe_reverse_outcome(adverse_outcomes[0]),
        detail=f"Also adverse by tract: {join_words(other_phrases)}." if other_phrases else "",
        next_step="Compare the products, channels and pricing exceptions in these tracts with those elsewhere."
        if first_row["adjusts"]
        else "This ignores credit quality. Adjust it with --control.",
        priority=Priority.subset,
    )
