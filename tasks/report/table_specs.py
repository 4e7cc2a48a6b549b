"""Each report table's grain and columns. An analysis adds its own with `register_tables`."""

from collections.abc import Mapping
from typing import NamedTuple

from proxygap.tasks.report.columns import COLUMNS, Column


class TableSpec(NamedTuple):
    """A report table's grain, and its column names, which are keys of `COLUMNS`."""

    row: str  # what one row is
    columns: tuple[str, ...]


MODEL_KEYS = ("attribute", "segment", "outcome", "estimator", "threshold")
KEYS = (*MODEL_KEYS, "applicant_group")
PREDICTION_COLUMNS = ("prediction_low", "prediction_high")
GAP_COLUMNS = (
    *KEYS,
    "reference_group",
    "applications",
    *(
        f"{name}{suffix}"
        for name in ("gap", "approval_ratio", "denial_odds_ratio")
        for suffix in ("", "_low", "_high")
    ),
    "p_value",
    *PREDICTION_COLUMNS,
)

TABLES = {
    "findings": TableSpec(
        "a group's gap under the leading estimator, and its status",
        (
            "attribute",
            "segment",
            "outcome",
            "applicant_group",
            "reference_group",
            "estimator",
            "status",
            "reason",
            "gap",
            "gap_low",
            "gap_high",
            *PREDICTION_COLUMNS,
            "unit",
            "tolerance",
            "adverse_direction",
            "applications",
            "reference_applications",
            "reported_applications",
            "reported_share",
            "approvals",
            "denials",
            "reference_approvals",
            "reference_denials",
            "p_value",
            "q_value",
            "flagged",
            "approval_ratio",
            "denial_odds_ratio",
            "denial_odds_ratio_low",
            "denial_odds_ratio_high",
            "excess_denials",
            "standardized_gap",
            *(
                f"{estimator}_{column}"
                for estimator in ("reported", "combined")
                for column in ("gap", "gap_low", "gap_high", "status")
            ),
            "note_code",
            "note",
        ),
    ),
    "rates": TableSpec(
        "a group's rate under one estimator",
        (*KEYS, "applications", "rate", "rate_low", "rate_high", "yes_count", "note_code", "note"),
    ),
    "disparities": TableSpec(
        "a group's gap to the reference group under one estimator",
        (
            *GAP_COLUMNS,
            "q_value",
            "flagged",
            "excess_denials",
            "standardized_gap",
            "share_explained",
            "tipping_point",
            "note_code",
            "note",
        ),
    ),
    "outcomes": TableSpec(
        "an outcome that the study compares",
        (
            "attribute",
            "outcome",
            "kind",
            "meaning",
            "adjusts",
            "controls",
            "population",
            "unit",
            "higher_is_better",
            "is_binary",
            "applications",
            "mean",
            "deviation",
            "note",
        ),
    ),
    "tracts": TableSpec(
        "a census tract, for the maps",
        ("census_tract", "minority_share", "is_pooled", "applications", "rate", "note_code", "note"),
    ),
    "history": TableSpec(
        "a gap in one period of a scheduled study or backfill",
        (
            "period",
            "attribute",
            "outcome",
            "estimator",
            "applicant_group",
            "reference_group",
            "is_headline",
            "status",
            "settings_changed",
            "applications",
            "gap",
            "gap_low",
            "gap_high",
        ),
    ),
    "alerts": TableSpec(
        "an alert from a scheduled study",
        (
            "period",
            "alert",
            "code",
            "attribute",
            "segment",
            "outcome",
            "applicant_group",
            "is_new",
            "message",
        ),
    ),
    "issues": TableSpec(
        "a warning from a data-quality rule",
        ("attribute", "code", "severity", "outcome", "message", "parameters_json"),
    ),
    "proxy_basis": TableSpec(
        "the decided applications whose proxy uses the same geography level and names",
        ("attribute", "place_level", "names_used", "rows"),
    ),
    "undecided": TableSpec(
        "a reported group's applications that were `withdrawn` or `closed_incomplete`",
        ("attribute", "applicant_group", "status", "rows"),
    ),
    "accounting": TableSpec("a status; every data row is under exactly one", ("status", "rows")),
}


# These follow the analyses' tables in the workbook and the data dictionary.
SUPPORTING_TABLES = (
    "outcomes",
    "tracts",
    "history",
    "alerts",
    "issues",
    "proxy_basis",
    "undecided",
    "accounting",
)


def register_tables(tables: Mapping[str, TableSpec], columns: Mapping[str, Column]) -> None:
    """Add an analysis's `tables` to `TABLES`, and the `columns` that they introduce to `COLUMNS`."""
    if duplicates := sorted((tables.keys() & TABLES.keys()) | (columns.keys() & COLUMNS.keys())):
        raise ValueError(f"These tables or columns are already declared: {', '.join(duplicates)}.")
    COLUMNS.update(columns)
    TABLES.update(tables)
    for name in SUPPORTING_TABLES:
        TABLES[name] = TABLES.pop(name)
