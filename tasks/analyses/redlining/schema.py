"""The tables of the redlining analysis."""

from proxygap.tasks.domain.market import TRACT_CLASS_LABELS, TRACT_CLASSES
from proxygap.tasks.report.columns import COUNT, FLAG, NUMBER, TEXT, Column
from proxygap.tasks.report.table_specs import TableSpec

AREA_KEYS = ("activity_year", "market_area", "market_area_name")

COMPARISON_COLUMNS = {
    "tract_class": Column(TEXT, f"One of {', '.join(f'`{name}`' for name in TRACT_CLASSES)}."),
    "measure": Column(TEXT, "What is counted: `applications` or `originations`."),
    "benchmark": Column(TEXT, "`peers`, or `all_lenders` other than the lender."),
    "lender_count": Column(COUNT, "The lender's loans in the tract class."),
    "lender_total": Column(COUNT, "The lender's loans in the market area that have a tract."),
    "lender_share": Column(NUMBER, "`lender_count` over `lender_total`."),
    "lender_without_tract": Column(COUNT, "The lender's applications in the area that have no tract."),
    "benchmark_lenders": Column(COUNT, "The benchmark's lenders that have a loan in the market area."),
    "benchmark_count": Column(COUNT, "The benchmark's loans in the tract class."),
    "benchmark_total": Column(COUNT, "The benchmark's loans in the market area that have a tract."),
    "benchmark_share": Column(NUMBER, "`benchmark_count` over `benchmark_total`."),
    "odds_ratio": Column(
        NUMBER, "The lender's odds that a loan is in the tract class, over the benchmark's."
    ),
    "shortfall": Column(
        NUMBER, "`lender_total` times `benchmark_share`, minus `lender_count`. Positive means fewer loans."
    ),
    "expected_share": Column(
        NUMBER, "The benchmark's share in each product, weighted by the lender's product mix."
    ),
    "adjusted_shortfall": Column(NUMBER, "`lender_total` times `expected_share`, minus `lender_count`."),
    "peer_percentile": Column(
        NUMBER,
        "From 0 to 1: the share of peers that fall further short than the lender of the loans expected from their "
        "own product mix. See [Redlining](redlining.md#flagged-shortfalls).",
    ),
    "ranked_lenders": Column(COUNT, "The other lenders in that ranking."),
    "has_few_peers": Column(FLAG, "The market area has fewer than `min_peers` peers."),
    "benchmarks_disagree": Column(
        FLAG, "One benchmark shows a significant shortfall, and the other shows no shortfall."
    ),
    "share_gap_change": Column(
        NUMBER,
        "`lender_share` minus `benchmark_share`, less the same in the area's previous year in the table.",
    ),
    "share_gap_change_p_value": Column(NUMBER, "Two-sided, against no change."),
}

COLUMNS = {
    "activity_year": Column(COUNT, "The HMDA year."),
    "market_area": Column(
        TEXT,
        "The five-digit MSA/MD, or the name of an area that you define. 99999 is non-metropolitan, and has a "
        "suffix, as in `99999-NY`, if the report has several states' areas.",
    ),
    "market_area_name": Column(TEXT, "The market area's name."),
    **COMPARISON_COLUMNS,
    "lei": Column(TEXT, "The lender's LEI or, before 2018, its agency code and respondent id."),
    "name": Column(TEXT, "The lender's name. Null if the bundled list lacks it."),
    "income_ratio": Column(NUMBER, "The tract's median family income over its MSA/MD's."),
    **{name: Column(FLAG, f"The tract is {label}.") for name, label in TRACT_CLASS_LABELS.items()},
    "lender_applications": Column(COUNT, "The lender's applications in the tract."),
    "peer_applications": Column(COUNT, "Its peers' applications in the tract."),
    "market_applications": Column(COUNT, "All other lenders' applications in the tract."),
    "branch_count": Column(COUNT, "The lender's branches in the tract class."),
    "branch_total": Column(COUNT, "The lender's branches in the market area's tracts."),
    "branch_share": Column(NUMBER, "`branch_count` over `branch_total`."),
    "tract_share": Column(NUMBER, "The share of the market area's tracts that are in the tract class."),
    "branches_without_location": Column(
        COUNT, "The lender's branches, anywhere, with no coordinates or tract."
    ),
    "branches_without_tract": Column(COUNT, "Branches in the area's counties whose tract has no boundary."),
    "is_approximate": Column(FLAG, "Branches were assigned to tracts by the bundled, simplified boundaries."),
    "longitude": Column(NUMBER, "The branch's, in degrees, or that of a point in its tract if it has none."),
    "latitude": Column(NUMBER, "The branch's, in degrees, or that of a point in its tract if it has none."),
}

TABLES = {
    "redlining": TableSpec(
        "a market area, year, tract class, measure and benchmark",
        (*AREA_KEYS, *COMPARISON_COLUMNS, "p_value", "q_value", "flagged"),
    ),
    "peers": TableSpec("a peer in a market area and year", (*AREA_KEYS, "lei", "name", "applications")),
    "branches": TableSpec(
        "a market area, year and tract class, with `--branches`",
        (
            *AREA_KEYS,
            "tract_class",
            "branch_count",
            "branch_total",
            "branch_share",
            "tract_share",
            "branches_without_tract",
            "branches_without_location",
            "is_approximate",
        ),
    ),
    "branch_locations": TableSpec(
        "a branch in a market area and year, for the maps",
        (*AREA_KEYS, "census_tract", "longitude", "latitude"),
    ),
    "market_tracts": TableSpec(
        "a census tract of a market area in a year",
        (
            *AREA_KEYS,
            "census_tract",
            "minority_share",
            "income_ratio",
            *TRACT_CLASSES,
            "lender_applications",
            "peer_applications",
            "market_applications",
        ),
    ),
}
