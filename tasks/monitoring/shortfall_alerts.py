"""Alert on the flagged redlining shortfalls of a period's report."""

from collections.abc import Iterator, Sequence
from typing import Any

from proxygap.tasks.monitoring.history import list_report_alerts
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.shortfalls import describe_shortfall, list_area_years, select_latest_year

SHORTFALL_ALERT = "shortfall"


def check_shortfalls(current: Report, recent_reports: Sequence[Report]) -> Iterator[dict[str, Any]]:
    """An alert for each flagged market area and tract class in the latest year of `current`.

    It is new unless one of the same lender's `recent_reports` has it.
    """
    lender_reports = [
        report
        for report in recent_reports
        if report.manifest.lender and current.manifest.lender
        if report.manifest.lender.lei == current.manifest.lender.lei
    ]
    recent_subjects = {
        (alert["segment"], alert["outcome"])
        for alert in list_report_alerts(lender_reports)
        if alert["alert"] == SHORTFALL_ALERT
    }
    for area in select_latest_year(list_area_years(current)):
        segment = f"market_area={area.code}"
        for tract_class, flagged_rows in area.flagged_rows_by_class.items():
            yield {
                "period": current.manifest.period,
                "alert": SHORTFALL_ALERT,
                "code": SHORTFALL_ALERT,
                "segment": segment,
                "outcome": tract_class,
                "is_new": (segment, tract_class) not in recent_subjects,
                "message": describe_shortfall(area, flagged_rows),
            }
