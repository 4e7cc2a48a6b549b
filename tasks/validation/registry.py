"""The rules of every module in this package, and the page docs/validation.md."""

import inspect
import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib import import_module

from proxygap.tasks import validation
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.validation.rule import Rule, Stage

INTRODUCTION = """\
# Data-quality rules

`make docs` writes this page from the rules in `tasks/validation`.

An error stops the run with exit code 2. A warning is printed, shown in the page and the workbook, and stored in
`issues.parquet` under its code. Programs should test `code` and `parameters_json`: `message` may be reworded.
"""


@cache
def load_rules() -> dict[str, Rule]:
    """Every rule, by code."""
    rules: dict[str, Rule] = {}
    for module_info in pkgutil.iter_modules(validation.__path__):
        for rule in vars(import_module(f"{validation.__name__}.{module_info.name}")).values():
            if isinstance(rule, Rule) and rules.setdefault(rule.code, rule) is not rule:
                raise ValueError(f"Two rules have the code {rule.code!r}.")
    return rules


def format_issue(issue: Issue) -> str:
    """The rule's message, after any outcomes in the parameter `affected_outcomes`."""
    message = load_rules()[issue.code].format_message(issue.parameters)
    outcomes = issue.parameters.get("affected_outcomes")
    return f"For {', '.join(outcomes)}, {message}" if outcomes else message


def format_issues(issues: Iterable[Issue]) -> list[str]:
    """The distinct messages, for a command that writes no report."""
    return list(dict.fromkeys(map(format_issue, issues)))


def render_rules_markdown() -> str:
    lines = [INTRODUCTION]
    for stage in Stage:
        rules = [rule for _, rule in sorted(load_rules().items()) if rule.stage is stage]
        if rules:
            lines += [f"## {stage.capitalize()}", ""]
            lines += ["| Code | Severity | Condition | Thresholds |", "|---|---|---|---|"]
            lines += [*map(_render_rule_row, rules), ""]
    return "\n".join(lines)


def _render_rule_row(rule: Rule) -> str:
    condition = " ".join((inspect.getdoc(rule.check) or "").split())
    thresholds = ", ".join(f"`{name}` = {value:,}" for name, value in rule.thresholds.items())
    return f"| `{rule.code}` | {rule.severity} | {condition} | {thresholds} |"


if __name__ == "__main__":
    print(render_rules_markdown(), end="")
