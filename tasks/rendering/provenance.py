"""A report's scope and provenance. The page and the workbook are distributed separately, so both show them."""

import json
import re

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.domain.lenders import get_lender_name
from proxygap.tasks.report.attributes import split_attribute_results
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import count_compared_applications
from proxygap.tasks.report.labels import format_code, format_column_name, join_words
from proxygap.tasks.report.manifest import Manifest
from proxygap.tasks.report.sections import TextTable
from proxygap.tasks.report.shortfalls import get_lender_label

NOT_STATED = "Not stated"
MAX_LISTED_VALUES = 5


def get_institution(manifest: Manifest) -> str:
    """The setting `institution`, or else the lender that the study selects. Empty if there is neither."""
    leis = manifest.settings.where.get("lei", [])
    selected_name = get_lender_name(leis[0].upper()) if len(leis) == 1 else None
    return manifest.settings.institution or get_lender_label(manifest) or selected_name or ""


def describe_scope(report: Report) -> dict[str, str]:
    """The institution, period and preparer, and then what was compared, by label. Empty ones are omitted."""
    manifest, settings = report.manifest, report.manifest.settings
    attribute_reports = split_attribute_results(report)
    references = [GROUP_LABELS[part.manifest.settings.reference_group] for part in attribute_reports]
    application_counts = {
        part.manifest.attribute: f"{count_compared_applications(part):,}" for part in attribute_reports
    }
    if len(set(application_counts.values())) > 1:
        applications = ", ".join(f"{count} by {attribute}" for attribute, count in application_counts.items())
    else:
        applications = next(iter(application_counts.values()))
    file_names = [entry.name for entry in manifest.inputs]
    years = sorted(entry.year for entry in manifest.vintages if entry.year) or (
        [settings.year] if settings.year else []
    )
    filters = settings.where | ({"year": [str(settings.only_year)]} if settings.only_year else {})
    scope = {
        "Institution": get_institution(manifest) or NOT_STATED,
        "Period": manifest.period
        or " to ".join(map(str, dict.fromkeys(years[:1] + years[-1:])))
        or NOT_STATED,
        "Prepared by": settings.preparer or NOT_STATED,
        "Applications compared": applications,
        "Control group": join_words(references),
        "Lender id": manifest.lender.lei if manifest.lender else "",
        "Loan files": ", ".join(file_names) if len(file_names) <= 3 else f"{len(file_names):,} files",
        "Market files": ", ".join(entry.name for entry in manifest.market_inputs),
        "Only rows where": "; ".join(
            [_describe_filter(name, values, manifest) for name, values in filters.items()]
            + settings.conditions
        ),
        "Derived columns": "; ".join(f"{name} = {text}" for name, text in settings.derive.items()),
    }
    return {name: value for name, value in scope.items() if value}


def _describe_filter(column: str, values: list[str], manifest: Manifest) -> str:
    if len(values) > MAX_LISTED_VALUES:
        return f"{format_column_name(column)} is one of {len(values):,} values"
    labels = [format_code(column, value, manifest) for value in values]
    return f"{format_column_name(column)} is {join_words(labels, 'or')}"


def tabulate_provenance(manifest: Manifest) -> list[TextTable]:
    """The settings, the column mapping, and the checksum of each input and reference file."""
    settings = [
        [name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
        for name, value in manifest.settings.model_dump(mode="json").items()
        if value not in (None, [], {}) and value is not False
    ]
    columns = dict.fromkeys(
        pair
        for part in manifest.split_by_attribute().values()
        for source in part.sources
        for pair in source.columns.items()
    )
    headers: dict[str, list[str]] = {}
    for role, header in columns:
        headers.setdefault(re.sub(r"_\d+$", "", role), []).append(header)
    files = [
        [kind, entry.name, entry.sha256]
        for kind, entries in (("Input", manifest.inputs), ("Reference", manifest.reference_tables))
        for entry in entries
    ]
    return [
        TextTable(header=["Setting", "Value"], rows=settings, label_column_count=2),
        TextTable(
            header=["Read as", "Columns"],
            rows=[[role, ", ".join(role_headers)] for role, role_headers in headers.items()],
            label_column_count=2,
        ),
        TextTable(header=["File", "Name", "SHA-256"], rows=files, label_column_count=3),
    ]


def describe_version(manifest: Manifest) -> str:
    return (
        f"Written by proxygap {manifest.product_version}. The command proxygap verify checks this "
        "directory against its manifest."
    )
