"""The table of the lender's and its peers' gaps."""

from proxygap.tasks.report.columns import COUNT, NUMBER, Column
from proxygap.tasks.report.table_specs import TableSpec

COLUMNS = {
    "lender_gap": Column(
        NUMBER, "The lender's raw gap by reported group: a proportion, or percent for `rate_spread`."
    ),
    "pooled_peer_gap": Column(NUMBER, "The same gap, over all its peers' applications together."),
    "median_peer_gap": Column(NUMBER, "The median of the gaps of `ranked_peers`."),
    "ranked_peers": Column(COUNT, "The peers that have enough applications in both groups for a gap."),
    "gap_percentile": Column(
        NUMBER,
        "From 0 to 1: the share of `ranked_peers` whose gap is less adverse than the lender's. A tie counts half.",
    ),
}

TABLES = {
    "peer_gaps": TableSpec(
        "a group's gap at the lender and at its peers, in a year and a market area or `all` of them",
        (
            "attribute",
            "activity_year",
            "market_area",
            "market_area_name",
            "outcome",
            "applicant_group",
            "reference_group",
            "applications",
            "reference_applications",
            *COLUMNS,
        ),
    ),
}
