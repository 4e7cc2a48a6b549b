"""Merge the results of single-attribute analyses into one report, and split a report back into them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from proxygap.tasks.domain.column_spec import select_specs
from proxygap.tasks.report.checks import check_report
from proxygap.tasks.report.columns import CODED_TEXT, COLUMNS, TEXT
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings_table import build_findings
from proxygap.tasks.report.issues_table import build_issues_table
from proxygap.tasks.report.manifest import merge_manifests
from proxygap.tasks.report.notes import render_notes
from proxygap.tasks.report.selection import filter_rows
from proxygap.tasks.report.table_specs import TABLES

TABLES_OMITTED_IF_EMPTY = ("regression", "stand_ins", "watch_list", "gap_decomposition")


def merge_attribute_results(reports: Sequence[Report]) -> Report:
    """Merge one report per attribute, and add the findings, report-level issues and note texts.

    A table with no `attribute` column is taken from the first report.
    """
    table_parts: dict[str, list[pa.Table]] = {}
    for report in reports:
        for name, table in _add_findings_and_issues(report).items():
            if "attribute" in TABLES[name].columns:
                table_parts.setdefault(name, []).append(
                    _set_attribute_column(table, report.manifest.attribute)
                )
            else:
                table_parts.setdefault(name, [table])
    tables = {name: render_notes(pa.concat_tables(parts)) for name, parts in table_parts.items()}
    return Report(tables=tables, manifest=merge_manifests([report.manifest for report in reports]))


def split_attribute_results(report: Report) -> list[Report]:
    """The inverse of `merge_attribute_results`: one report per attribute, in the order of the settings."""
    if not report.manifest.attributes:
        return [report]
    attribute_reports = []
    for attribute, manifest in report.manifest.split_by_attribute().items():
        tables = {}
        for name, table in report.tables.items():
            if "attribute" not in table.column_names:
                tables[name] = table
                continue
            rows = filter_rows(table, attribute=attribute)
            if len(rows) or name not in TABLES_OMITTED_IF_EMPTY:
                tables[name] = rows
        attribute_reports.append(Report(tables=tables, manifest=manifest, directory=report.directory))
    return attribute_reports


def _add_findings_and_issues(report: Report) -> dict[str, pa.Table]:
    tables = {**report.tables, "findings": build_findings(report.tables, report.manifest.settings)}
    control_roles = [spec.role for spec in select_specs(report.manifest.column_specs, "control")]
    issues = build_issues_table(check_report(tables, report.manifest, control_roles=control_roles))
    return tables | {"issues": pa.concat_tables([tables["issues"], issues])}


def _set_attribute_column(table: pa.Table, attribute: str) -> pa.Table:
    """`table` with `attribute` on every row of its first column."""
    if "attribute" in table.column_names:
        table = table.drop_columns("attribute")
    column = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), pa.array([attribute], TEXT))
    column_type = CODED_TEXT if CODED_TEXT in table.schema.types else TEXT
    field = pa.field("attribute", column_type, metadata={"meaning": COLUMNS["attribute"].meaning})
    return table.add_column(0, field, column.cast(column_type))
