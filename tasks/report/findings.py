"""Read one attribute's findings as findings. The summary, page, workbook, history and alerts all use them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from proxygap.tasks.domain.column_spec import WITHDRAWAL
from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.report.amounts import Row, get_gap_sign
from proxygap.tasks.report.codes import CATEGORY_KINDS, Area, FindingStatus, Reason
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import add_outcome_labels, format_estimator_name
from proxygap.tasks.report.selection import select_overall_rows

DEFAULT_DISPLAYED_THRESHOLD = 0.6
REVERSED = "reversed"


def is_weakly_identified(row: Row) -> bool:
    """Whether the proxy is so weak that the interval is that of `bounds`."""
    return row.get("note_code") == Note.weak_proxy


def get_second_estimate(row: Row) -> Row:
    """For a row of the findings table, whichever of `reported` and `combined` does not lead."""
    estimator = "combined" if row["estimator"] == "reported" else "reported"
    columns = ("gap", "gap_low", "gap_high", "status")
    return {"estimator": estimator} | {column: row[f"{estimator}_{column}"] for column in columns}


def get_deciding_estimate(row: Row) -> Row:
    """A row of the findings table, with the second estimator's values if only those are adverse."""
    return {**row, **get_second_estimate(row)} if row["reason"] == Reason.second_only else row


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One group's overall finding in one outcome, with the related rows of other tables."""

    outcome: Row  # of the outcomes table
    headline: Row  # of the findings table
    standard_estimates: Sequence[Row]  # map, one threshold and weighted, of the disparities table
    reported: Row | None
    raw: Row | None  # the leading estimator's gap before adjustment

    @property
    def label(self) -> str:
        return GROUP_LABELS[self.headline["applicant_group"]]

    @property
    def status(self) -> FindingStatus:
        return FindingStatus(self.headline["status"])

    @property
    def gaps_by_estimator(self) -> dict[str, float | None]:
        """The gaps that are shown next to the leading one, by the name of their method."""
        has_both = self.headline["combined_status"] is not None
        gaps = {name: self.headline[f"{name}_gap"] for name in ("reported", "combined") if has_both}
        return gaps | {format_estimator_name(row): row["gap"] for row in self.standard_estimates}

    @property
    def share_explained_text(self) -> str:
        """The share of the raw gap that the controls explain, where there is a raw gap to explain."""
        row = self.headline
        if row["gap"] is None or not self.raw or not get_gap_sign(self.raw) or is_weakly_identified(row):
            return ""
        if get_gap_sign(row) == -get_gap_sign(self.raw):  # "all" would read as no gap left
            return REVERSED
        share = 1 - row["gap"] / self.raw["gap"]
        if (
            share >= 0.995 and self.status is FindingStatus.adverse
        ):  # by the second estimator, or by a very small gap
            return ""
        if share >= 1:
            return "all"
        return "none" if share <= 0 else f"{share:.0%}"


def list_compared_outcomes(report: Report) -> list[dict[str, Any]]:
    """The outcomes that have estimates, with their labels. The first is the report's main one."""
    rows = report.tables["outcomes"].to_pylist()
    return [add_outcome_labels(row, report.manifest) for row in rows if row["deviation"] is not None]


def get_outcome_area(outcome: Row) -> Area:
    if outcome["kind"] in CATEGORY_KINDS:
        return Area.underwriting if outcome["population"] == "denied" else Area.steering
    if outcome["kind"] == "column" and (outcome["adjusts"] or outcome["outcome"]) != WITHDRAWAL:
        return Area.pricing
    return Area.models if outcome["kind"] in ("audit", "band") else Area.underwriting


def pair_outcomes(outcomes: Sequence[Row]) -> list[tuple[Row, Row | None]]:
    """Each raw outcome, with its adjusted form if that is among `outcomes`."""
    adjusted = {outcome["adjusts"]: outcome for outcome in outcomes}
    return [(outcome, adjusted.get(outcome["outcome"])) for outcome in outcomes if not outcome["adjusts"]]


def list_headline_outcomes(report: Report) -> list[dict[str, Any]]:
    """The compared outcomes that are described individually.

    Score bands are only shown together, as are categories that are neither adverse nor the main outcome.
    """
    return [
        row
        for index, row in enumerate(list_compared_outcomes(report))
        if row["kind"] != "band" and not (index and row["kind"] == "category")
    ]


def get_headline_estimator(report: Report) -> str:
    """The estimator that leads most of the main outcome's overall findings."""
    rows = select_overall_rows(
        report.tables["findings"], outcome=list_compared_outcomes(report)[0]["outcome"]
    )
    return Counter(row["estimator"] for row in rows).most_common(1)[0][0]


def count_estimator_applications(report: Report, estimator: str) -> int:
    """The applications that `estimator` uses in the main outcome, or 0 if the report lacks that estimator."""
    rows = select_overall_rows(
        report.tables["rates"], outcome=list_compared_outcomes(report)[0]["outcome"], estimator=estimator
    )
    return round(sum(row["applications"] or 0 for row in rows))


def count_compared_applications(report: Report) -> int:
    """The applications in the findings, which exclude any with neither a reported group nor a proxy."""
    return max(
        count_estimator_applications(report, name) for name in ("combined", get_headline_estimator(report))
    )


def get_displayed_threshold(report: Report) -> float:
    """The one threshold whose estimates are shown next to a finding."""
    return next(iter(report.manifest.settings.thresholds), DEFAULT_DISPLAYED_THRESHOLD)


def list_findings(report: Report, outcome: Row) -> list[Finding]:
    """The findings of the segment `all` in one outcome, one per group."""
    estimates = {
        (row["outcome"], row["applicant_group"], row["estimator"], row["threshold"]): row
        for row in select_overall_rows(report.tables["disparities"])
    }
    standard_keys = [("map", None), ("threshold", get_displayed_threshold(report)), ("weighted", None)]
    findings = []
    for row in select_overall_rows(report.tables["findings"], outcome=outcome["outcome"]):
        name, group = row["outcome"], row["applicant_group"]
        standard = [estimates[name, group, *key] for key in standard_keys if (name, group, *key) in estimates]
        reported = estimates.get((name, group, "reported", None))
        raw = estimates.get((outcome["adjusts"], group, row["estimator"], None))
        findings.append(
            Finding(outcome=outcome, headline=row, standard_estimates=standard, reported=reported, raw=raw)
        )
    return findings
