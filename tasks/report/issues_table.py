"""The table `issues`, which is the only source of a report's warnings."""

import json
from collections.abc import Iterable

import pyarrow as pa

from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.validation.registry import format_issue


def build_issues_table(issues: Iterable[Issue]) -> pa.Table:
    """One row for each distinct code and parameters, in the order of `issues`."""
    rows = {}
    for issue in issues:
        parameters = json.dumps(issue.parameters, sort_keys=True, ensure_ascii=False)
        rows[issue.code, parameters] = {
            "code": issue.code,
            "severity": str(issue.severity),
            "outcome": issue.parameters.get("outcome"),
            "message": format_issue(issue),
            "parameters_json": parameters,
        }
    return build_table("issues", list(rows.values()))
