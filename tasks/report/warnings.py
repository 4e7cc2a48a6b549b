"""A report's warnings as text, from its table `issues` alone."""

from collections.abc import Mapping
from dataclasses import dataclass

from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import add_outcome_labels
from proxygap.tasks.validation.registry import load_rules


@dataclass(frozen=True, kw_only=True)
class DataWarning:
    code: str
    text: str
    affects_findings: bool


def list_data_warnings(report: Report) -> list[DataWarning]:
    """Each issue once. Where several attributes are compared, it names those that it is limited to."""
    rows_by_issue: dict[tuple[str, str], list[dict[str, str]]] = {}
    for row in report.tables["issues"].to_pylist():
        rows_by_issue.setdefault((row["code"], row["parameters_json"]), []).append(row)
    attribute_count, rules = len(report.manifest.settings.attributes), load_rules()
    outcomes = report.tables["outcomes"].to_pylist()
    undirected_categories = {outcome["outcome"] for outcome in outcomes if outcome["kind"] == "category"}
    labels = {row["outcome"]: str(add_outcome_labels(row, report.manifest)["label"]) for row in outcomes}
    warnings = []
    for (code, _), rows in rows_by_issue.items():
        attributes = " and ".join(row["attribute"] for row in rows)
        prefix = f"By {attributes}: " if len(rows) < attribute_count else ""
        is_material = code not in rules or rules[code].affects_findings
        affects_findings = is_material and rows[0]["outcome"] not in undirected_categories
        text = _label_outcomes(rows[0]["message"], labels) if code == "outcome_note" else rows[0]["message"]
        warnings.append(DataWarning(code=code, text=prefix + text, affects_findings=affects_findings))
    return warnings


def _label_outcomes(message: str, labels: Mapping[str, str]) -> str:
    """`message` with `labels` in place of the outcome names that precede its colon."""
    names, separator, note = message.partition(": ")
    if not all(name in labels for name in names.split(", ")):
        return message
    return "; ".join(labels[name] for name in names.split(", ")) + separator + note


def list_warnings(report: Report) -> list[str]:
    return [warning.text for warning in list_data_warnings(report)]
