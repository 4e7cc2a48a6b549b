"""Rebuild a study's history table and page from the reports in its output directory."""

from pathlib import Path

from proxygap.tasks.common.temporary_files import write_file_atomically
from proxygap.tasks.monitoring import history
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import list_headline_outcomes

HISTORY_PAGE_FILE = "history.html"


def rebuild_history(output_directory: Path, *, page: bool = True) -> list[Report]:
    """Write history.parquet, and history.html if `page`. Return the period reports, oldest first."""
    reports = history.read_period_reports(output_directory)
    table = history.build_history(reports)
    history.write_table(table, output_directory / history.HISTORY_FILE)
    if page:
        from proxygap.tasks.rendering.page import render_history_page

        alerts = history.collect_alerts(output_directory, reports)
        new_alerts = [alert for alert in reversed(alerts) if alert["is_new"]]
        latest_outcomes = {
            attribute: list_headline_outcomes(series[-1])
            for attribute, series in history.group_by_attribute(reports).items()
        }
        html = render_history_page(table.to_pylist(), new_alerts, latest_outcomes)
        with write_file_atomically(output_directory / HISTORY_PAGE_FILE) as temporary_path:
            temporary_path.write_bytes(html.encode())
    return reports
