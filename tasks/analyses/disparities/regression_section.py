"""The appendix with each adjusted outcome's coefficients."""

import re
from collections.abc import Iterator

import pyarrow as pa

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.codes import Unit
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import list_headline_outcomes
from proxygap.tasks.report.labels import capitalize_first, format_code, format_column_name
from proxygap.tasks.report.leading_model import get_leading_model
from proxygap.tasks.report.manifest import Manifest
from proxygap.tasks.report.section_figures import format_count, format_p_value
from proxygap.tasks.report.sections import Section, TextTable

MAX_PAGE_TERMS = 300
EDGE_FORMATS: dict[str | None, str] = {
    Unit.percent: "{}%",
    Unit.dollars: "${}",
    Unit.thousands_of_dollars: "${}K",
}
BAND_PATTERN = re.compile(r"\[(-inf|-?\d+(?:\.\d+)?), (inf|-?\d+(?:\.\d+)?)\)")


def build_regression_section(report: Report) -> Iterator[Section]:
    tables = [
        _tabulate_model(terms, outcome, report.manifest)
        for outcome in list_headline_outcomes(report)
        if (terms := get_leading_model(report, outcome["outcome"]))
    ]
    if tables:
        introduction = "Coefficients are in log odds for a logit, and otherwise in the column's own unit."
        yield Section(key="regression", title="Regression models", paragraphs=[introduction], tables=tables)


def _format_term(row: Row, manifest: Manifest) -> str:
    if row["control"] is None:
        group = (row["term"] or "-").removeprefix("group=")
        return GROUP_LABELS.get(group, capitalize_first(group))
    level = row["term"].removeprefix(f"{row['control']}=")
    label = capitalize_first(format_column_name(row["control"]))
    if not (band := BAND_PATTERN.fullmatch(level)):
        return f"{label}: {format_code(row['control'], level, manifest)}"
    unit = next((spec.unit for spec in manifest.column_specs if spec.name == row["control"]), None)
    low, high = (EDGE_FORMATS.get(unit, "{}").format(f"{float(edge):,.15g}") for edge in band.groups())
    if band[1] == "-inf":
        return f"{label}: any amount" if band[2] == "inf" else f"{label}: under {high}"
    return f"{label}: {low} or more" if band[2] == "inf" else f"{label}: {low} to under {high}"


def _tabulate_model(terms: pa.Table, outcome: Row, manifest: Manifest) -> TextTable:
    """The first `MAX_PAGE_TERMS` coefficients, with the group terms first and the fit in the caption."""
    rows = sorted(terms.to_pylist(), key=lambda row: row["control"] is not None)
    fit, is_logit = rows[0], rows[0]["model"] == "logit"
    caption = (
        f"{capitalize_first(outcome['phrase'])}, by {'logit' if is_logit else 'least squares'} ({fit['estimator']}): "
        f"{format_count(fit['applications'])} applications, {format_count(fit['parameters'])} coefficients"
    )
    if fit["r_squared"] is not None:
        caption += f", {'McFadden pseudo ' if is_logit else ''}R-squared {fit['r_squared']:.3f}"
    if len(rows) > MAX_PAGE_TERMS:
        caption += f". The first {MAX_PAGE_TERMS} terms; regression.parquet has all"
    formatted_rows = [
        [
            _format_term(row, manifest),
            (row["note"] or "").replace("`", ""),
            format_count(row["term_applications"], "-"),
            *(
                "-" if row[name] is None else f"{row[name]:z,.4f}"
                for name in ("coefficient", "standard_error")
            ),
            format_p_value(row["p_value"]),
        ]
        for row in rows[:MAX_PAGE_TERMS]
    ]
    return TextTable(
        header=["Term", "Note", "Applications", "Coefficient", "Robust standard error", "p-value"],
        rows=formatted_rows,
        label_column_count=2,
        caption=caption,
    )
