"""The sections of a study with a market: redlining, reverse redlining, and the gaps beside the peers'."""

from collections.abc import Iterator, Sequence

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.domain.market import TRACT_CLASS_LABELS, TRACT_CLASSES
from proxygap.tasks.domain.minimum_counts import MIN_PEER_GAP_APPLICATIONS
from proxygap.tasks.rendering.redlining_section import build_redlining_section, format_tract_class
from proxygap.tasks.report.amounts import (
    Row,
    append_unit,
    convert_gap,
    format_gap,
    format_interval,
    format_mean,
    get_display_unit,
)
from proxygap.tasks.report.codes import Area, Direction, FindingStatus, Unit
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import add_outcome_labels, join_words
from proxygap.tasks.report.section_figures import (
    format_gap_cell,
    make_count_cell,
    make_numeric_cell,
    make_p_value_cell,
    make_percent_cell,
    make_percentile_cell,
    make_status_cell,
)
from proxygap.tasks.report.sections import Section, TextTable
from proxygap.tasks.report.sentences import describe_controls

# The keys of an outcome by which amounts.py converts a gap, for each outcome of the table `peer_gaps`.
PEER_OUTCOMES: dict[str, Row] = {
    "approval": {"kind": "approval", "is_binary": True, "higher_is_better": True},
    "rate_spread": {"kind": "column", "is_binary": False, "higher_is_better": False, "unit": Unit.percent},
}


def list_market_sections(report: Report, *, has_every_area: bool = False) -> list[Section]:
    """`report` holds every attribute. `has_every_area` is that of `build_redlining_section`."""
    return [
        *build_redlining_section(report, has_every_area=has_every_area),
        *_build_reverse_section(report),
        *_build_peer_gap_section(report),
    ]


def group_reverse_rows(report: Report) -> dict[str, list[Row]]:
    """By outcome, the rows of the tract classes that have an application. Each has an outcome's keys too."""
    rows_by_outcome: dict[str, list[Row]] = {}
    for row in report.tables["reverse_redlining"].to_pylist() if "reverse_redlining" in report.tables else []:
        if row["applications"]:
            labeled = add_outcome_labels(row, report.manifest)
            labeled["higher_is_better"] = row["adverse_direction"] == Direction.below
            if row["kind"] == "approval":
                labeled["phrase"] = "denial rate"
            rows_by_outcome.setdefault(row["outcome"], []).append(labeled)
    return rows_by_outcome


def _get_outcome_label(row: Row) -> str:
    return f"{'adjusted' if row['adjusts'] else 'raw'} {row['phrase']}"


def describe_reverse_outcome(rows: Sequence[Row]) -> str:
    """The tract classes in which one outcome is adverse, and the gap in the first of them."""
    adverse_rows = [row for row in rows if row["status"] == FindingStatus.adverse]
    labels = [TRACT_CLASS_LABELS[row["tract_class"]] for row in adverse_rows]
    result = f"adverse in {join_words(labels)} tracts" if labels else "adverse in no tract class"
    if len(labels) == len(TRACT_CLASSES):
        result = "adverse in every tract class"
    elif rows[0]["kind"] == "category":
        result = "not judged, since the category is not declared adverse"
    elif all(row["status"] == FindingStatus.insufficient_data for row in rows):
        result = "suppressed in every tract class"
    sentence, row = f"The {_get_outcome_label(rows[0])} is {result}.", (adverse_rows or rows)[0]
    if row["gap"] is None:
        return sentence
    return (
        f"{sentence} The gap between {TRACT_CLASS_LABELS[row['tract_class']]} tracts and the lender's others is "
        f"{append_unit(format_gap(row['gap'], row), row)} (range {format_interval(row, row)})."
    )


def list_reverse_sentences(report: Report) -> list[str]:
    return list(map(describe_reverse_outcome, group_reverse_rows(report).values()))


def _build_reverse_section(report: Report) -> Iterator[Section]:
    rows_by_outcome = group_reverse_rows(report)
    if not rows_by_outcome:
        return
    notes = [
        "Every year and market area is pooled, and an application with no known tract is left out. The ranges are "
        "95% confidence intervals, clustered by tract. The classes overlap, and each is judged alone."
    ]
    if not report.manifest.settings.controls:
        notes.append("Raw differences ignore credit and product: add --control to compare like applications.")
    notes += dict.fromkeys(
        f"{format_tract_class(row['tract_class'])}, {_get_outcome_label(row)}: {row['note']}."
        for rows in rows_by_outcome.values()
        for row in rows
        if row["gap"] is None and row["note"]
    )
    yield Section(
        key="reverse-redlining",
        area=Area.redlining,
        title="Reverse redlining: denials and price by tract class",
        paragraphs=[
            "Each class of tracts is compared with the lender's other tracts.",
            *list_reverse_sentences(report),
        ],
        tables=list(map(_tabulate_reverse_outcome, rows_by_outcome.values())),
        notes=notes,
    )


def _tabulate_reverse_outcome(rows: Sequence[Row]) -> TextTable:
    outcome = rows[0]
    caption = f"The {_get_outcome_label(outcome)}"
    if outcome["adjusts"]:
        caption += f", controlling for {describe_controls(outcome)}"
    unit = get_display_unit(outcome).name or "the column's own unit"
    direction = (
        "the share is higher in these tracts" if outcome["kind"] == "category" else "these tracts fare worse"
    )
    rate_header = [] if outcome["adjusts"] else ["In these tracts", "In other tracts"]
    return TextTable(
        caption=f"{caption}. The gap is in {unit}, and is positive if {direction}.",
        header=["Tracts", "Applications", *rate_header, "Gap (range)", "p-value", "Status"],
        rows=[
            [
                format_tract_class(row["tract_class"]),
                make_count_cell(row["applications"]),
                *(_make_rate_cell(row[name], row) for name in ("rate", "reference_rate") if rate_header),
                format_gap_cell(row, row),
                make_p_value_cell(row["p_value"]),
                make_status_cell(row),
            ]
            for row in rows
        ],
    )


def _make_rate_cell(value: float | None, row: Row) -> str:
    if value is None or row["is_binary"]:
        return make_percent_cell(1 - value if value is not None and row["kind"] == "approval" else value)
    if row["unit"] == Unit.percent:
        return make_numeric_cell(value / 100, "z.2%", "0.00%")
    return format_mean(value, row)


def tabulate_peer_gaps(report: Report) -> list[TextTable]:
    """A table for each outcome, over all market areas in the latest year, of the groups that have a gap."""
    rows = report.tables["peer_gaps"].to_pylist() if "peer_gaps" in report.tables else []
    if not rows:
        return []
    first_row = max(rows, key=lambda row: row["activity_year"])  # a year's first rows cover all its areas
    rows = [
        row
        for row in rows
        if row["lender_gap"] is not None
        and all(row[key] == first_row[key] for key in ("activity_year", "market_area"))
    ]
    scope = f"{first_row['market_area_name']}, {first_row['activity_year']}"
    captions = {
        "approval": f"Approval gap in percentage points, positive if the group is approved less often: {scope}",
        "rate_spread": f"Rate spread gap in basis points, positive if the group pays more: {scope}",
    }
    tables = [
        TextTable(
            caption=caption,
            header=[
                "Group",
                "Applications",
                "Lender",
                "Peers pooled",
                "Peers' median",
                "Peers ranked",
                "Percentile",
            ],
            rows=[_list_peer_gap_cells(row) for row in rows if row["outcome"] == outcome],
        )
        for outcome, caption in captions.items()
    ]
    return [table for table in tables if table.rows]


def _list_peer_gap_cells(row: Row) -> list[str]:
    def make_gap_cell(gap: float | None) -> str:
        number = None if gap is None else convert_gap(gap, PEER_OUTCOMES[row["outcome"]])
        return make_numeric_cell(number, "z,.1f", "#,##0.0")

    return [
        f"{GROUP_LABELS[row['applicant_group']]} against {GROUP_LABELS[row['reference_group']]}",
        make_count_cell(row["applications"]),
        *(make_gap_cell(row[name]) for name in ("lender_gap", "pooled_peer_gap", "median_peer_gap")),
        make_count_cell(row["ranked_peers"]),
        make_percentile_cell(row["gap_percentile"]),
    ]


def _build_peer_gap_section(report: Report) -> Iterator[Section]:
    if tables := tabulate_peer_gaps(report):
        yield Section(
            key="peer-gaps",
            area=Area.redlining,
            title="Approval and price gaps beside the peers'",
            paragraphs=[
                "These raw gaps by reported group are context, and enter no finding. A gap is not justified "
                "because peers have it too."
            ],
            tables=tables,
            notes=[
                "The percentile is the share of ranked peers whose gap is less adverse than the lender's.",
                f"A gap needs {MIN_PEER_GAP_APPLICATIONS} applications in each group. Only the market areas "
                "count, so the lender's gap can differ from its finding. peer_gaps.parquet has each area and year.",
            ],
        )
