"""The gaps and alerts of every period, collected from the reports in a study's output directory."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.temporary_files import write_file_atomically
from proxygap.tasks.monitoring.comparability import list_basis_changes, list_changed_settings
from proxygap.tasks.report.attributes import split_attribute_results
from proxygap.tasks.report.directory import MANIFEST_FILE, Report, read_manifest, read_report
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.report.selection import select_overall_rows

HISTORY_FILE, MISSED_ALERTS_FILE = "history.parquet", "missed.parquet"
SEGMENTED_TABLES = ("findings", "disparities", "rates")
MONITORED_TABLES = (*SEGMENTED_TABLES, "outcomes", "accounting", "proxy_basis", "alerts", "watch_list")


def read_period_reports(output_directory: Path) -> list[Report]:
    """The period reports directly under `output_directory`, oldest first, with only `all` in `SEGMENTED_TABLES`."""
    reports = []
    for manifest_path in sorted(output_directory.glob(f"*/{MANIFEST_FILE}")):
        directory = manifest_path.parent
        with suppress(InputError):  # skips a directory that is not a readable report
            if read_manifest(directory).period == directory.name:
                report = read_report(directory, MONITORED_TABLES)
                overall_tables = {
                    name: build_table(name, select_overall_rows(report.tables[name]))
                    for name in SEGMENTED_TABLES
                }
                reports.append(replace(report, tables={**report.tables, **overall_tables}))
    return reports


def group_by_attribute(reports: Sequence[Report]) -> dict[str, list[Report]]:
    """For each attribute, the single-attribute report from each of `reports` that covers it."""
    reports_by_attribute: dict[str, list[Report]] = {}
    for report in reports:
        for attribute_report in split_attribute_results(report):
            reports_by_attribute.setdefault(attribute_report.manifest.attribute, []).append(attribute_report)
    return reports_by_attribute


def build_history(reports: Sequence[Report]) -> pa.Table:
    """The table `history`: the overall gaps of `reports`, which are oldest first."""
    rows = [row for series in group_by_attribute(reports).values() for row in _build_history_rows(series)]
    return build_table("history", rows)


def _build_history_rows(reports: Sequence[Report]) -> Iterator[dict[str, Any]]:
    """`reports` are of one attribute. The rows of a leading estimator come from the findings table."""
    for previous, current in zip([*reports[:1], *reports], reports, strict=False):
        # A backfill's periods differ in `only_year` by design.
        changed_settings = [name for name in list_changed_settings(previous, current) if name != "only_year"]
        changes = ", ".join(dict.fromkeys(changed_settings + list_basis_changes(previous, current)))
        period_columns = {"period": current.manifest.period, "settings_changed": changes or None}
        findings = {
            (row["outcome"], row["applicant_group"], row["estimator"]): row
            for row in select_overall_rows(current.tables["findings"])
        }
        for row in select_overall_rows(current.tables["disparities"]):
            if row["threshold"] is None:
                finding = findings.get((row["outcome"], row["applicant_group"], row["estimator"]))
                yield (finding or row) | period_columns | {"is_headline": finding is not None}


def read_missed_alerts(output_directory: Path) -> list[dict[str, Any]]:
    """The alerts of runs that failed or had no input file, and so wrote no report."""
    path = output_directory / MISSED_ALERTS_FILE
    return pq.ParquetFile(path).read().to_pylist() if path.exists() else []


def get_alert_key(alert: Mapping[str, Any]) -> str:
    """The deduplication key. An alert that was stored with no code keeps the key under which it was delivered."""
    if not alert.get("code"):
        return f"{alert['period']} {alert['message']}"
    subject = [alert.get(column) for column in ("attribute", "outcome", "segment", "applicant_group")]
    return f"{alert['period']} {alert['code']} {json.dumps(subject)}"


def list_report_alerts(reports: Sequence[Report]) -> list[dict[str, Any]]:
    """The rows of the table `alerts` in those `reports` that have one."""
    return [
        row for report in reports if "alerts" in report.tables for row in report.tables["alerts"].to_pylist()
    ]


def collect_alerts(output_directory: Path, reports: Sequence[Report]) -> list[dict[str, Any]]:
    """The distinct alerts of `reports` and of missed runs, oldest first."""
    alerts = list_report_alerts(reports) + read_missed_alerts(output_directory)
    alerts_by_key = {get_alert_key(alert): alert for alert in alerts}
    return [alerts_by_key[key] for key in sorted(alerts_by_key)]


def write_table(table: pa.Table, path: Path) -> None:
    """Replace the Parquet file `path` atomically."""
    with write_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        pq.write_table(table, file)
