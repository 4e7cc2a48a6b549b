"""The watch list's tables."""

from proxygap.tasks.report.columns import COUNT, NUMBER, Column
from proxygap.tasks.report.table_specs import TableSpec

COLUMNS = {
    "segment_applications": Column(NUMBER, "The segment's applications in all groups: a dealer's contracts."),
    "own_weight": Column(
        NUMBER, "From 0 to 1: the weight of the segment's own estimate in its partially pooled `gap`."
    ),
    "unpooled_gap": Column(
        NUMBER, "The gap from the segment's applications alone. Null if it is suppressed."
    ),
    "unpooled_error": Column(NUMBER, "The standard error of `unpooled_gap`."),
    "consecutive_periods_flagged": Column(
        COUNT,
        "In a scheduled study, the unbroken run of reports, up to this one, in which the row is flagged.",
    ),
    "within_gap": Column(NUMBER, "The part of `gap` from differences within segments."),
    "between_gap": Column(NUMBER, "The rest of `gap`, from which segments each group uses."),
    "mean_segment_gap": Column(NUMBER, "The center of the segments' gaps, toward which each is pooled."),
}
COMPARISON_KEYS = ("outcome", "applicant_group", "reference_group", "estimator")

TABLES = {
    "watch_list": TableSpec(
        "a group's partially pooled gap in one segment, in order of outcome and rank",
        (
            "attribute",
            "segment",
            *COMPARISON_KEYS,
            "rank",
            "segment_applications",
            "applications",
            "reference_applications",
            "gap",
            "gap_low",
            "gap_high",
            "own_weight",
            "unpooled_gap",
            "unpooled_error",
            "p_value",
            "q_value",
            "flagged",
            "consecutive_periods_flagged",
        ),
    ),
    "gap_decomposition": TableSpec(
        "a gap of the segment `all`, in a within-segment and a between-segment part that sum to it",
        (
            "attribute",
            *COMPARISON_KEYS,
            "gap",
            "within_gap",
            "between_gap",
            "mean_segment_gap",
        ),
    ),
}
