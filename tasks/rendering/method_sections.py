"""The page's last appendices: warnings, row accounting, method and provenance."""

from collections.abc import Iterator, Sequence
from typing import Any

from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS
from proxygap.tasks.rendering.provenance import describe_version, tabulate_provenance
from proxygap.tasks.rendering.wording import CAVEAT, STATUS_RULES, STORED_SIGN
from proxygap.tasks.report.accounting import describe_status
from proxygap.tasks.report.address_matches import count_address_matches
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import capitalize_first, join_words
from proxygap.tasks.report.section_figures import format_count, format_percent
from proxygap.tasks.report.sections import Section, TextTable
from proxygap.tasks.report.warnings import list_data_warnings

GEOGRAPHY_LEVEL_LABELS = {"block_group": "block group", "zip": "ZIP code"}
NAME_USAGE_LABELS = {
    "first_name": "first name",
    "both": "surname and first name",
    "co_applicant": "co-applicant's surname",
    "supplied": "none: probabilities were supplied",
}


def build_warning_section(report: Report) -> Iterator[Section]:
    warnings = sorted(list_data_warnings(report), key=lambda warning: not warning.affects_findings)
    rows = [[warning.text, "yes" if warning.affects_findings else "no"] for warning in warnings]
    if rows:
        table = TextTable(header=["Warning", "Could change a finding"], rows=rows)
        yield Section(key="warnings", title="Data quality", tables=[table])


def build_accounting_section(report: Report) -> Section:
    """The row count of each status and kind of address match and, if the proxy uses names, of each proxy basis."""
    status_counts = report.tables["accounting"].to_pylist()
    total_count = sum(row["rows"] for row in status_counts)
    rows = []
    for row in status_counts:
        label = capitalize_first(describe_status(row["status"], report.manifest))
        rows.append([label, format_count(row["rows"]), format_percent(row["rows"] / total_count)])
    rows.append(["All", format_count(total_count), format_percent(1)])
    tables = [TextTable(header=["Rows that were", "Rows", "Share"], rows=rows)]
    proxy_bases = report.tables["proxy_basis"].to_pylist()
    if any(row["names_used"] != "none" for row in proxy_bases):
        tables.append(_tabulate_proxy_bases(proxy_bases, shows_attribute=bool(report.manifest.attributes)))
    if matches := count_address_matches(report.manifest.sources):
        rows = [
            [description, format_count(count), format_percent(share)] for description, count, share in matches
        ]
        tables.append(TextTable(header=["Address match", "Rows", "Share"], rows=rows))
    return Section(key="accounting", title="Reconciliation of the input rows", tables=tables)


def _tabulate_proxy_bases(proxy_bases: Sequence[Row], *, shows_attribute: bool) -> TextTable:
    header = ["Attribute", "Geography used", "Names used", "Decided applications"]
    rows: list[list[Any]] = [
        [
            row["attribute"],
            GEOGRAPHY_LEVEL_LABELS.get(row["place_level"], row["place_level"]),
            NAME_USAGE_LABELS.get(row["names_used"], row["names_used"]),
            format_count(row["rows"]),
        ]
        for row in proxy_bases
    ]
    if not shows_attribute:
        header, rows = header[1:], [row[1:] for row in rows]
    return TextTable(header=header, rows=rows, label_column_count=len(header) - 1)


def build_method_section(report: Report, method_tables: Sequence[TextTable]) -> Section:
    """The caveat, the proxy and the status rules, then the analyses' `method_tables`, then provenance."""
    manifest = report.manifest
    proxies = {attribute: part.proxy for attribute, part in manifest.split_by_attribute().items()}
    proxy_names = [
        f"{proxy} for {attribute}" if len(proxies) > 1 else proxy for attribute, proxy in proxies.items()
    ]
    years_by_vintage: dict[str, list[str]] = {}
    for entry in manifest.vintages:
        years_by_vintage.setdefault(str(entry.vintage), []).append(str(entry.year or "undated rows"))
    sentences = [f"The proxy: {join_words(proxy_names)}."]
    for vintage, years in years_by_vintage.items():
        sentences.append(f"The {vintage} census serves for {join_words(years)}.")
    sentences.append("Approvals are HMDA actions 1 and 2, and denials action 3.")
    if "race" in proxies:
        sentences.append(
            "Any Hispanic ethnicity counts as Hispanic, and the other racial groups are non-Hispanic."
        )
    sentences.append(
        f"A figure from the proxy that rests on fewer than {MIN_PROXY_APPLICATIONS} applications is suppressed."
    )
    return Section(
        key="method",
        title="Method, assumptions and provenance",
        paragraphs=[" ".join(CAVEAT), " ".join(sentences), STATUS_RULES, STORED_SIGN],
        tables=[*method_tables, *tabulate_provenance(manifest)],
        notes=[describe_version(manifest)],
    )
