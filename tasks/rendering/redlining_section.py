"""The section on the lender's share of loans in each tract class, for the page and the workbook."""

from collections.abc import Iterator, Sequence

from proxygap.tasks.domain.market import TRACT_CLASS_LABELS
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.codes import Area
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import capitalize_first, join_words
from proxygap.tasks.report.manifest import RecordedSettings
from proxygap.tasks.report.section_figures import (
    make_count_cell,
    make_p_value_cell,
    make_percent_cell,
    make_percentile_cell,
    make_points_cell,
)
from proxygap.tasks.report.sections import Section, TextTable
from proxygap.tasks.report.selection import filter_rows
from proxygap.tasks.report.shortfalls import (
    AreaYear,
    Comparison,
    list_area_years,
    select_latest_year,
    summarize_shortfalls,
)

SIGNIFICANCE_LEVEL = 0.05
MAX_UNFLAGGED_TABLES = 3  # the page has a full table for this many largest areas, and for each flagged one
COMPARISON_HEADER = (
    "Lender's total",
    "Lender",
    "Peers",
    "All lenders",
    "Shortfall",
    "p-value",
    "Expected from mix",
    "Percentile",
    "Flagged",
)


def format_tract_class(tract_class: str) -> str:
    return capitalize_first(TRACT_CLASS_LABELS[tract_class])


def build_redlining_section(report: Report, *, has_every_area: bool = False) -> Iterator[Section]:
    """The latest year's tables and the trend. Without `has_every_area`, small unflagged areas get one row each."""
    area_years = list_area_years(report)
    if not area_years:
        return
    areas = select_latest_year(area_years)
    detailed_areas = [
        area
        for index, area in enumerate(areas)
        if has_every_area or index < MAX_UNFLAGGED_TABLES or area.flagged_rows_by_class
    ]
    tables = [_tabulate_areas(areas)] if len(areas) > 1 else []
    tables += [*map(_tabulate_tract_classes, detailed_areas), _tabulate_trend(area_years, detailed_areas)]
    notes = _list_definitions(report.manifest.settings)
    if len(detailed_areas) < len(areas):
        notes.append("The workbook and redlining.parquet have every tract class for the other market areas.")
    year_warnings = (
        filter_rows(report.tables["issues"], code="earlier_market_year")["message"].unique().to_pylist()
    )
    yield Section(
        key="redlining",
        area=Area.redlining,
        title="Lending in minority and lower-income tracts, against the market",
        paragraphs=[summarize_shortfalls(report, area_years), *year_warnings, *list_cautions(areas)],
        tables=tables,
        notes=notes,
    )


def has_significant_shortfall(row: Row) -> bool:
    """By the proportion test alone."""
    return row["p_value"] is not None and row["p_value"] < SIGNIFICANCE_LEVEL and row["shortfall"] > 0


def list_cautions(areas: Sequence[AreaYear]) -> list[str]:
    """A sentence each for the `areas` with an unflagged significant shortfall, few peers or disagreeing benchmarks."""
    unflagged_labels = [
        f"{area.name} ({row['lender_share']:.1%} against {row['benchmark_share']:.1%})"
        for area in areas
        for row in [area.headline.leading_row]
        if has_significant_shortfall(row) and not area.headline.flagged_rows
    ]
    sparse_labels = [
        f"{area.name} ({_count_peers(area)})" for area in areas if area.headline.leading_row["has_few_peers"]
    ]
    disagreeing_labels = [area.name for area in areas if _list_disagreeing_classes(area)]
    cautions = []
    if unflagged_labels:
        cautions.append(
            "The proportion test alone, as an examiner may run it, shows a shortfall of applications in "
            f"majority-minority tracts that is not flagged in {'; '.join(unflagged_labels)}."
        )
    if sparse_labels:
        cautions.append(
            f"Peers are few in {'; '.join(sparse_labels)}, so give more weight there to all lenders."
        )
    if disagreeing_labels:
        cautions.append(
            "The two benchmarks disagree on some tract class (one shows a significant shortfall, and the "
            f"other none) in {'; '.join(disagreeing_labels)}."
        )
    return cautions


def _count_peers(area: AreaYear) -> int:
    row = area.headline.rows.get("peers")
    return row["benchmark_lenders"] if row else 0


def _list_disagreeing_classes(area: AreaYear) -> list[str]:
    labels = [
        TRACT_CLASS_LABELS[tract_class]
        for (tract_class, _), comparison in area.comparisons.items()
        if comparison.leading_row["benchmarks_disagree"]
    ]
    return list(dict.fromkeys(labels))


def _format_flag(comparison: Comparison) -> str:
    benchmarks = [row["benchmark"] for row in comparison.flagged_rows]
    if not benchmarks:
        return "no"
    return "YES" if comparison.leading_row["benchmark"] in benchmarks else "YES, all lenders"


def _list_share_cells(comparison: Comparison) -> list[str]:
    """The cells of COMPARISON_HEADER from the lender's total to the shortfall."""
    row = comparison.leading_row
    return [
        make_count_cell(row["lender_total"]),
        make_percent_cell(row["lender_share"]),
        *(
            make_percent_cell(comparison.rows.get(benchmark, {}).get("benchmark_share"))
            for benchmark in ("peers", "all_lenders")
        ),
        make_count_cell(row["shortfall"]),
    ]


def _list_comparison_cells(comparison: Comparison) -> list[str]:
    row = comparison.leading_row
    return [
        *_list_share_cells(comparison),
        make_p_value_cell(row["p_value"]),
        make_percent_cell(row["expected_share"]),
        make_percentile_cell(row["peer_percentile"]),
        _format_flag(comparison),
    ]


def _tabulate_areas(areas: Sequence[AreaYear]) -> TextTable:
    rows = []
    for area in areas:
        *cells, flag = _list_comparison_cells(area.headline)
        is_flagged_elsewhere = area.flagged_rows_by_class and not area.headline.flagged_rows
        rows.append([area.label, *cells, "no, but see its table" if is_flagged_elsewhere else flag])
    return TextTable(
        caption=f"Applications in majority-minority tracts, by market area, {areas[0].year}",
        header=["Market area", *COMPARISON_HEADER],
        rows=rows,
    )


def _tabulate_tract_classes(area: AreaYear) -> TextTable:
    """A tract class in which no lender has an application is named in the caption instead of having rows."""
    empty_classes = [
        tract_class
        for (tract_class, measure), comparison in area.comparisons.items()
        if measure == "applications"
        and not any(row["lender_count"] or row["benchmark_count"] for row in comparison.rows.values())
    ]
    peer_count, unlocated_count = _count_peers(area), area.headline.leading_row["lender_without_tract"]
    remarks = [f"{area.label}, {area.year}: {peer_count:,} {'peer' if peer_count == 1 else 'peers'}."]
    if empty_classes:
        labels = [TRACT_CLASS_LABELS[tract_class] for tract_class in empty_classes]
        remarks.append(f"No lender has an application in {join_words(labels, 'or')} tracts.")
    if disagreeing_classes := _list_disagreeing_classes(area):
        remarks.append(f"The benchmarks disagree on {join_words(disagreeing_classes)} tracts.")
    if unlocated_count:
        remarks.append(f"Left out for lack of a tract: {unlocated_count:,} of the lender's applications.")
    return TextTable(
        caption=" ".join(remarks),
        header=["Tracts", "Measure", *COMPARISON_HEADER],
        rows=[
            [format_tract_class(tract_class), measure, *_list_comparison_cells(comparison)]
            for (tract_class, measure), comparison in area.comparisons.items()
            if tract_class not in empty_classes
        ],
        label_column_count=2,
    )


def _tabulate_trend(area_years: Sequence[AreaYear], areas: Sequence[AreaYear]) -> TextTable:
    """A row for each year of those `areas` that have several."""
    rows = []
    for area in areas:
        series = [earlier for earlier in reversed(area_years) if earlier.code == area.code]
        for area_year in series if len(series) > 1 else []:
            row = area_year.headline.leading_row
            rows.append(
                [
                    area.label,
                    str(area_year.year),
                    *_list_share_cells(area_year.headline),
                    make_points_cell(row["share_gap_change"]),
                    make_p_value_cell(row["share_gap_change_p_value"]),
                    _format_flag(area_year.headline),
                ]
            )
    return TextTable(
        caption="The trend of applications in majority-minority tracts. A positive change is a gain on the peers.",
        header=["Market area", "Year", *COMPARISON_HEADER[:5], "Change, points", "p-value", "Flagged"],
        rows=rows,
        label_column_count=2,
    )


def _list_definitions(settings: RecordedSettings) -> list[str]:
    return [
        "Lender, Peers and All lenders are the shares of their loans that are in the tracts.",
        "Peers are those that the study names."
        if settings.peers
        else f"Peers have {settings.min_peer_volume:.0%} to {settings.max_peer_volume:.0%} of the lender's "
        "applications in the area and year.",
        "The shortfall is the loans that the lender lacks to match its peers' share, or all lenders' if it has "
        "no peer; a negative one is a surplus. The p-value is the two-proportion test of that difference.",
        "Lenders differ far more than chance, so the test alone finds many of them short. The expected share "
        "weights the peers' shares by the lender's product mix, and the percentile ranks the lender on that basis.",
        "A shortfall against either benchmark is flagged if it is significant after false-discovery control, the "
        "lender's share is under the expected one, and the percentile is at most "
        f"{100 * settings.unusual_percentile:g}.",
    ]
