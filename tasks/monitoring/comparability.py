"""Differences in settings, methods and data coverage between two periods, which can move a gap by themselves.

`previous` and `current` are reports of the same single attribute.
"""

from collections.abc import Iterator, Sequence

from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.options import MarketOptions
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import (
    count_estimator_applications,
    get_headline_estimator,
    list_compared_outcomes,
    list_headline_outcomes,
)
from proxygap.tasks.report.manifest import SourceRecord
from proxygap.tasks.validation.period_changes import MISSING_SHARE_CHANGED

NO_TRACT_STATUSES = (
    "malformed",
    "decided_county",
    "decided_state",
    "decided_name_only",
    "decided_no_place",
    "decided_no_proxy",
)
# These add rows to a report or classify its gaps, and change no overall gap.
COMPARABLE_SETTINGS = (
    "institution",
    "preparer",
    "by",
    "thresholds",
    "tolerance",
    "outcome_tolerances",
    "higher_is_better",
    "approval_rates",
    "auc_tolerance",
    "ratio_tolerance",
    *(name for name in MarketOptions.model_fields if name != "lender"),
)
MIN_ROW_GROWTH = 0.01  # a file that grew by a smaller share was more likely corrected than appended to
# Of the share of rows with no tract, or with no listed name.
MAX_PROXY_COVERAGE_CHANGE = MISSING_SHARE_CHANGED.thresholds["min_change"]


def list_changed_settings(previous: Report, current: Report) -> list[str]:
    """The names of the differing settings that make the two reports' overall gaps incomparable."""
    previous_settings, current_settings = (
        settings.model_dump() | {"model_score": settings.model_scores[:1]}  # a challenger changes no gap
        for settings in (previous.manifest.settings, current.manifest.settings)
    )
    return [
        name
        for name, value in current_settings.items()
        if name not in COMPARABLE_SETTINGS and value != previous_settings.get(name)
    ]


def list_basis_changes(previous: Report, current: Report) -> list[str]:
    """The differences that equal settings do not prevent, such as another proxy when an export loses its names."""
    versions = f"{previous.manifest.product_version} to {current.manifest.product_version}"
    changes = {
        f"methods of proxygap {versions}": has_different_methods(previous, current),
        "proxy": has_different_proxy(previous, current),
        "headline estimator": get_headline_estimator(previous) != get_headline_estimator(current),
        "controls": bool(find_changed_outcomes(previous, current, "controls")),
        "row population or unit": bool(find_changed_outcomes(previous, current, "population", "unit")),
    }
    return [name for name, has_changed in changes.items() if has_changed]


def has_different_methods(previous: Report, current: Report) -> bool:
    """Whether any gap can differ on the same loans. Within format 2, only `calibrated` and `combined` changed."""
    has_proxy = current.manifest.proxy is not ProxyMethod.none
    return has_different_format(previous, current) or (
        has_proxy and previous.manifest.method_version != current.manifest.method_version
    )


def has_different_format(previous: Report, current: Report) -> bool:
    """Whether the report formats differ, in which case `reported` and `weighted` can differ on the same loans."""
    return previous.manifest.format_version != current.manifest.format_version


def has_different_proxy(previous: Report, current: Report) -> bool:
    """Whether the proxy method differs, or the coverage of tracts or names changed materially."""
    changes = [issue.parameters for issue in check_missing_shares(previous, current)]
    return previous.manifest.proxy != current.manifest.proxy or any(
        change["field"] != "group" and abs(change["after"] - change["before"]) > MAX_PROXY_COVERAGE_CHANGE
        for change in changes
    )


def find_changed_outcomes(previous: Report, current: Report, *columns: str) -> set[str]:
    """The outcomes for which both reports record one of `columns`, with different values."""
    previous_rows = {row["outcome"]: row for row in list_headline_outcomes(previous)}
    return {
        row["outcome"]
        for row in list_headline_outcomes(current)
        for column in columns
        if row[column] and previous_rows.get(row["outcome"], row)[column] not in (None, row[column])
    }


def check_missing_shares(previous: Report, current: Report) -> Iterator[Issue]:
    """Compare the shares of rows that lack each field. Of a cumulative extract, only the added rows count."""
    previous_counts = _count_missing(previous)
    is_cumulative = is_cumulative_extract(previous, current)
    for field, (count, total) in _count_missing(current).items():
        previous_count, previous_total = previous_counts[field]
        if is_cumulative:
            count, total = count - previous_count, total - previous_total
        if total > 0:
            count = min(
                max(count, 0), total
            )  # a cumulative extract's earlier rows may have been corrected too
            yield from MISSING_SHARE_CHANGED.evaluate(
                field=field, previous=previous_counts[field], current=(count, total)
            )


def _count_missing(report: Report) -> dict[str, tuple[float, float]]:
    """By field, the count of rows that lack it and the total."""
    status_counts = {row["status"]: row["rows"] for row in report.tables["accounting"].to_pylist()}
    bases = report.tables["proxy_basis"].to_pylist()
    decided_count = sum(row["rows"] for row in bases)
    application_count = list_compared_outcomes(report)[0]["applications"]
    no_tract_count = sum(status_counts.get(status, 0) for status in NO_TRACT_STATUSES)
    return {
        "tract": (no_tract_count, decided_count + status_counts.get("malformed", 0)),
        "name": (sum(row["rows"] for row in bases if row["names_used"] == "none"), decided_count),
        "group": (application_count - count_estimator_applications(report, "reported"), application_count),
    }


def is_cumulative_extract(previous: Report, current: Report) -> bool:
    """Whether `current` has all the loans of `previous` and more, in additional files or in the same ones."""
    previous_digests = {file.sha256 for file in previous.manifest.inputs}
    current_digests = {file.sha256 for file in current.manifest.inputs}
    return previous_digests < current_digests or _has_appended_rows(
        previous.manifest.sources, current.manifest.sources
    )


def _has_appended_rows(
    previous_sources: Sequence[SourceRecord], current_sources: Sequence[SourceRecord]
) -> bool:
    """Whether the row count grew, and each previous source has the first rows of a current one that is no shorter."""
    current_row_counts: dict[str | None, int] = {
        source.first_rows_sha256: source.rows for source in current_sources if source.first_rows_sha256
    }
    previous_total = sum(source.rows for source in previous_sources)
    current_total = sum(source.rows for source in current_sources)
    return current_total > (1 + MIN_ROW_GROWTH) * previous_total and all(
        source.rows <= current_row_counts.get(source.first_rows_sha256, 0) for source in previous_sources
    )
