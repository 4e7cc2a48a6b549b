"""Give an earlier version's report, in memory, the current tables and columns. Its files are not changed."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.roles import get_column_key
from proxygap.tasks.report.checks import check_report
from proxygap.tasks.report.codes import Unit
from proxygap.tasks.report.columns import TEXT
from proxygap.tasks.report.findings_table import build_findings
from proxygap.tasks.report.issues_table import build_issues_table
from proxygap.tasks.report.manifest import Manifest
from proxygap.tasks.report.schema import build_table, convert_to_nullable, get_schema
from proxygap.tasks.report.selection import to_floats
from proxygap.tasks.report.table_specs import TABLES
from proxygap.tasks.validation import earlier_format

FORMAT_1_FAVORABLE_OUTCOMES = (
    "approval",
    "model_approval",
    "true_positive_rate",
    "false_positive_rate",
    "lender_credits",
)
_ONE_SIDED_REPORTS = "the group is reported far more often for one outcome than for the other"
_FALLBACK = ", so this is `calibrated`"
# The wording of proxygap 0.1.0, which stored no codes. It must not follow changes to `notes.NOTE_TEXTS`.
FORMAT_1_NOTES = {
    "withheld: fewer than 30 applications": Note.too_few,
    "withheld: fewer than 30 applications in the reference group": Note.too_few_in_reference,
    "withheld: too few distinct vectors to tell the groups apart": Note.undetermined,
    "withheld: few rows of one outcome have a tract or proxy": Note.one_sided_proxy,
    f"withheld: {_ONE_SIDED_REPORTS}": Note.one_sided_reports_suppressed,
    _ONE_SIDED_REPORTS: Note.one_sided_reports,
    _ONE_SIDED_REPORTS + _FALLBACK: Note.one_sided_reports_fallback,
    f"the group is reported only for the reference group, or only for others{_FALLBACK}": Note.one_group_reports,
    f"too few applicants report their group to improve on the proxy{_FALLBACK}": Note.few_reports,
    "the proxy shows a different gap among those who do not report their group": Note.unlike_reports,
    "the proxy says little about this group here, so the range is that of `bounds`": Note.weak_proxy,
    "one outcome more often lacks a tract or proxy, so the rows that have one stand in for the rest": Note.reweighted,
    "one outcome far more often lacks a name, so the place alone is used": Note.one_sided_names,
    "the proxy is built from this, so it reveals the proxy by construction": Note.proxy_input,
}


def migrate_tables(stored_tables: Mapping[str, pa.Table], manifest: Manifest) -> dict[str, pa.Table]:
    """`stored_tables`, which include `CHECKED_TABLES`, with the derived tables `findings` and `issues`."""
    tables = {name: _migrate_table(name, table, manifest) for name, table in stored_tables.items()}
    outcomes = [_migrate_outcome(row, manifest) for row in tables["outcomes"].to_pylist()]
    tables["outcomes"] = build_table("outcomes", outcomes)
    control_roles = [
        get_column_key(name) for outcome in outcomes for name in json.loads(outcome["controls"] or "[]")
    ]
    tables["findings"] = build_findings(tables, manifest.settings)
    issues = build_issues_table(
        [
            *_check_earlier_format(tables, manifest),
            *check_report(tables, manifest, control_roles=control_roles),
        ]
    )
    attribute = pa.repeat(manifest.attribute, len(issues))
    return tables | {"issues": _replace_column(issues, "attribute", attribute)}


def _migrate_outcome(row: dict[str, Any], manifest: Manifest) -> dict[str, Any]:
    """`row` with its controls, unit and direction, which format 1 recorded only in `meaning` and its name."""
    raw_name = row["adjusts"] or row["outcome"]
    _, _, controls = row["meaning"].partition(", less what is expected from ")
    is_hmda = all("action_taken" in source.columns for source in manifest.sources)
    return row | {
        "controls": json.dumps(controls.split(", "), ensure_ascii=False) if controls else None,
        "unit": Unit.percent
        if is_hmda and normalize_header(raw_name) in ("interestrate", "ratespread")
        else None,
        "higher_is_better": normalize_header(raw_name) in map(normalize_header, FORMAT_1_FAVORABLE_OUTCOMES),
    }


def _check_earlier_format(tables: Mapping[str, pa.Table], manifest: Manifest) -> Iterator[Issue]:
    yield from earlier_format.EARLIER_FORMAT.evaluate(
        product_version=manifest.product_version, format_version=manifest.format_version
    )
    yield from earlier_format.EARLIER_METHOD.evaluate(
        has_adjusted_gaps=any(row["adjusts"] and row["deviation"] for row in tables["outcomes"].to_pylist()),
        attribute=manifest.attribute,
        company_share=manifest.firm_share,
    )
    texts = [
        f"{fact}. Unless they are elsewhere in the input, every approval gap is distorted."
        for fact in manifest.without_denials
    ]
    for role, header in manifest.overlooked_columns.items():
        texts.append(
            f"The column {header!r} was not read. If it is the applicant's {role}, add --column {role}=HEADER."
        )
    if any("total_loan_costs" in source.columns for source in manifest.sources):
        texts.append(
            "A blank in discount points or lender credits counts as 0, as HMDA's filing rules say. NA is left out."
        )
    for text in texts:
        yield from earlier_format.STORED_NOTE.evaluate(text=text)


def _replace_column(table: pa.Table, name: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), table.field(name), values)


def add_missing_columns(name: str, table: pa.Table, manifest: Manifest) -> pa.Table:
    """`table` with each column that its version of proxygap lacked. All but `attribute` are null."""
    schema = get_schema(name, manifest.settings.by)
    for column in TABLES[name].columns:
        if column not in table.column_names:
            field = schema.field(column)
            value = manifest.attribute if column == "attribute" else None
            index = min(schema.get_field_index(column), table.num_columns)
            table = table.add_column(index, field, pa.repeat(pa.scalar(value, field.type), len(table)))
    return table


def _migrate_table(name: str, table: pa.Table, manifest: Manifest) -> pa.Table:
    """A format-1 `table` with every current column, and with derived codes and counts."""
    table = add_missing_columns(name, table, manifest)
    if "note_code" in table.column_names:
        indices = pc.index_in(table["note"], pa.array(FORMAT_1_NOTES.keys(), TEXT))
        table = _replace_column(table, "note_code", pa.array(FORMAT_1_NOTES.values(), TEXT).take(indices))
    if name == "rates":
        counts = to_floats(table["applications"])
        yes_counts = np.where(counts == 0, 0, (counts * to_floats(table["rate"])).round())
        is_counted = np.asarray(
            pc.and_(pc.equal(table["estimator"], "reported"), pc.equal(table["outcome"], "approval"))
        )
        table = _replace_column(
            table, "yes_count", convert_to_nullable(np.where(is_counted, yes_counts, np.nan))
        )
    return table
