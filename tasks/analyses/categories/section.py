"""One compact table of categories by groups for each categorical outcome, on the page and the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow.compute as pc

from proxygap.tasks.domain.groups import GROUP_LABELS, MEMBER_LABELS
from proxygap.tasks.report.amounts import Row, format_gap
from proxygap.tasks.report.codes import FindingStatus, Reason
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import get_outcome_area, list_compared_outcomes
from proxygap.tasks.report.labels import capitalize_first, format_column_name, format_segment
from proxygap.tasks.report.outcome_summary import choose_next_step, make_matrix_cell
from proxygap.tasks.report.section_figures import (
    format_count,
    format_gap_cell,
    format_p_value,
    format_percent,
    make_status_cell,
)
from proxygap.tasks.report.sections import Section, TextTable
from proxygap.tasks.report.selection import filter_rows, select_overall_rows
from proxygap.tasks.report.sentences import describe_controls, describe_finding
from proxygap.tasks.report.summary_items import KeyFinding, MatrixRow, Priority, SummaryItem

MAX_TERMINAL_LABEL_LENGTH = 28
MAX_DIFFERENCE_ROWS = 20
LEGEND = (
    "* marks a difference from the reference group that holds with false discoveries at 5% over the categories and "
    "groups, and ! one that is adverse. - means suppressed."
)
POPULATIONS = {
    "all": "applications",
    "decided": "decided applications",
    "originated": "originated loans",
    "denied": "denials",
}


@dataclass(frozen=True, kw_only=True)
class Category:
    label: str
    raw: Row  # of the outcomes table
    adjusted: Row | None


def _group_categories(report: Report) -> dict[str, list[Category]]:
    """Each categorical column's categories."""
    outcomes = {row["outcome"]: row for row in list_compared_outcomes(report)}
    adjusted_outcomes = {row["adjusts"]: row for row in outcomes.values()}
    columns: dict[str, list[Category]] = {}
    for row in report.tables["categories"].to_pylist() if "categories" in report.tables else ():
        label = row["category_label"] or row["category"]
        category = Category(
            label=label, raw=outcomes[row["outcome"]], adjusted=adjusted_outcomes.get(row["outcome"])
        )
        columns.setdefault(row["outcome_column"], []).append(category)
    return columns


def _is_difference(finding: Row) -> bool:
    is_directed = finding["status"] in (FindingStatus.adverse, FindingStatus.favorable)
    return is_directed or finding["reason"] == Reason.descriptive


def _get_marker(finding: Row) -> str:
    """A no-break space keeps the digits of a right-aligned column in line."""
    return "!" if finding["status"] == FindingStatus.adverse else "*" if _is_difference(finding) else "\xa0"


def _tabulate_column(report: Report, column: str, categories: Sequence[Category]) -> Iterator[TextTable]:
    """The shares, then the adjusted gaps if there are any. A group that is suppressed throughout has no column."""
    findings = {
        (row["outcome"], row["applicant_group"]): row
        for row in select_overall_rows(report.tables["findings"])
    }
    rates = {
        (row["outcome"], row["applicant_group"], row["estimator"]): row
        for row in select_overall_rows(report.tables["rates"])
    }
    reference = report.manifest.settings.reference_group
    names = [category.raw["outcome"] for category in categories]
    shown = [row for (name, _), row in findings.items() if name in names and row["gap"] is not None]
    groups = [
        group
        for group in report.manifest.settings.groups
        if any(row["applicant_group"] == group for row in shown)
    ]
    # The shares are all one estimator's, so that a group's shares add up.
    estimators = [row["estimator"] for row in shown or findings.values()]
    estimator = max(dict.fromkeys(estimators), key=estimators.count)
    labels = [GROUP_LABELS[group].split("/")[0] for group in (reference, *groups)]

    def format_share(name: str, group: str) -> str:
        marker = _get_marker(findings[name, group]) if group != reference else "\xa0"
        return format_percent(rates.get((name, group, estimator), {}).get("rate"), "-") + marker

    counts = [
        rates.get((names[0], group, estimator), {}).get("applications") for group in (reference, *groups)
    ]
    population = POPULATIONS[categories[0].raw["population"]]
    yield TextTable(
        caption=f"{_format_title(column)}: each group's share of each category, on {population} that have "
        f"one ({estimator}). {LEGEND}",
        header=["Category", *labels],
        rows=[
            *(
                [category.label, *(format_share(name, group) for group in (reference, *groups))]
                for category, name in zip(categories, names, strict=True)
            ),
            [population.capitalize(), *(format_count(count, "-") + "\xa0" for count in counts)],
        ],
    )
    adjusted = {category.label: category.adjusted for category in categories if category.adjusted}
    if adjusted and groups:
        controls = describe_controls(next(iter(adjusted.values())))
        yield TextTable(
            caption=f"{_format_title(column)}: each group's share less that of "
            f"{MEMBER_LABELS[reference]}, in percentage points, adjusted for {controls}.",
            header=["Category", *labels[1:]],
            rows=[
                [
                    label,
                    *(
                        format_gap(row["gap"], outcome) + _get_marker(row)
                        for row in (findings[outcome["outcome"], group] for group in groups)
                    ),
                ]
                for label, outcome in adjusted.items()
            ],
        )


def _tabulate_differences(report: Report, categories: Sequence[Category]) -> Iterator[TextTable]:
    """The largest differences overall, and then in segments, after controls where there are any."""
    overall_rows: list[tuple[str, Row, Row]] = []
    segment_rows: list[tuple[str, Row, Row]] = []
    for category in categories:
        outcome = category.adjusted or category.raw
        findings = filter_rows(report.tables["findings"], outcome=outcome["outcome"])
        for row in filter(_is_difference, findings.filter(pc.is_valid(findings["gap"])).to_pylist()):
            (overall_rows if row["segment"] == "all" else segment_rows).append((category.label, outcome, row))
    for scope, entries in (("overall", overall_rows), ("in segments", segment_rows)):
        entries.sort(key=lambda entry: -abs(entry[2]["gap"]))
        segment_columns = ["Segment"] if entries is segment_rows else []
        count = (
            f"{MAX_DIFFERENCE_ROWS} largest of {len(entries):,} "
            if len(entries) > MAX_DIFFERENCE_ROWS
            else ""
        )
        if entries:
            yield TextTable(
                caption=f"The {count}differences {scope}, in percentage points. A positive gap is a larger "
                "share in the group.",
                header=[*segment_columns, "Category", "Group", "Gap (range)", "q-value", "Status"],
                rows=[
                    [
                        *(format_segment(row, report.manifest) for _ in segment_columns),
                        f"{label}, adjusted" if outcome["adjusts"] else label,
                        GROUP_LABELS[row["applicant_group"]],
                        format_gap_cell(row, outcome),
                        format_p_value(row["q_value"]),
                        make_status_cell(row),
                    ]
                    for label, outcome, row in entries[:MAX_DIFFERENCE_ROWS]
                ],
                label_column_count=2 + len(segment_columns),
            )


def build_category_sections(report: Report) -> Iterator[Section]:
    for index, (column, categories) in enumerate(_group_categories(report).items()):
        yield Section(
            key=f"categories-{index}",
            area=get_outcome_area(categories[0].raw),
            title=_format_title(column),
            paragraphs=[
                "A difference in shares shows where to look, and not that one category was the worse one for an "
                f"applicant. No category is adverse unless it is declared, as in --field {column}:adverse=CATEGORY."
            ],
            opening_tables=list(_tabulate_column(report, column, categories)),
            tables=list(_tabulate_differences(report, categories)),
            notes=[
                "A difference within the tolerance is not marked, and a group that is suppressed in every category "
                "is not shown. findings.parquet has every gap and its range."
            ],
        )


def _format_title(column: str) -> str:
    return capitalize_first(format_column_name(column))


def list_category_items(report: Report) -> Iterator[SummaryItem]:
    """For each column with no adverse category, each group's most over-represented category, after any controls."""
    for column, categories in _group_categories(report).items():
        is_adjusted = any(category.adjusted for category in categories)
        entries = [
            (row, outcome, category.label)
            for category in categories
            if (outcome := category.adjusted if is_adjusted else category.raw)
            for row in select_overall_rows(report.tables["findings"], outcome=outcome["outcome"])
        ]
        if not entries or any(category.raw["kind"] == "adverse_category" for category in categories):
            continue
        # A stored gap is negative where the group's share is larger. The last entry of each group is kept.
        entries.sort(key=lambda entry: _rank_finding(entry[0]))
        cells = {
            row["applicant_group"]: make_matrix_cell(row, outcome, f" {label}")
            for row, outcome, label in entries
        }
        row, outcome, _ = entries[-1]
        area, suffix = get_outcome_area(outcome), ", adjusted" if outcome["adjusts"] else ""
        yield MatrixRow(area=area, label=_format_title(column) + suffix, cells=cells)
        if _is_difference(row):
            next_step, command = choose_next_step(report, outcome)
            yield KeyFinding(
                area=area,
                status=FindingStatus.inconclusive,
                status_text="difference",
                statement=describe_finding(row, outcome),
                next_step=next_step,
                command=command,
                priority=Priority.lead,
            )


def _rank_finding(row: Row) -> tuple[bool, bool, bool, float]:
    is_unsettled = row["status"] == FindingStatus.inconclusive
    return _is_difference(row), is_unsettled, row["gap"] is not None, -(row["gap"] or 0)


def summarize_categories(report: Report) -> Iterator[TextTable]:
    for column, categories in _group_categories(report).items():
        for table in _tabulate_column(report, column, categories):
            rows = [
                [f"  {_shorten_label(label)}", *(cell.replace("\xa0", " ") for cell in cells)]
                for label, *cells in table.rows
            ]
            yield replace(table, header=["", *(f"{label} " for label in table.header[1:])], rows=rows)


def _shorten_label(label: str) -> str:
    return (
        label if len(label) <= MAX_TERMINAL_LABEL_LENGTH else f"{label[: MAX_TERMINAL_LABEL_LENGTH - 3]}..."
    )
