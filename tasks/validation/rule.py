"""The record that defines a data-quality rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from string import Formatter
from typing import Any

import numpy as np

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.issue import Issue, Parameters, Severity

MAX_LISTED_VALUES = 5


class Stage(StrEnum):
    reading = "reading"
    decisions = "decisions"
    census = "census"
    proxy = "proxy"
    market = "market"
    outcomes = "outcomes"
    report = "report"
    remediation = "remediation"
    monitoring = "monitoring"


class _MessageFormatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return (
            format_values(value, MAX_LISTED_VALUES) if format_spec == "list" else format(value, format_spec)
        )


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A data-quality check, with its thresholds and message template. The package's docstring defines each field."""

    code: str
    stage: Stage
    severity: Severity
    thresholds: Mapping[str, float] = field(default_factory=dict)
    check: Callable[..., Parameters | None]
    message: str
    error_type: type[InputError] = InputError
    affects_findings: bool = True  # a warning that does not is left out of the executive summary

    def evaluate(self, *, details: str = "", **arguments: Any) -> list[Issue]:
        """Return the warning, if `check` fails on `arguments`. An error is raised, with `details` for the terminal."""
        parameters = self.check(**arguments, **self.thresholds)
        if parameters is None:
            return []
        if self.severity is Severity.error:
            raise self.error_type(self.format_message(parameters), details, code=self.code)
        json_values = {
            name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
            for name, value in parameters.items()
        }
        return [Issue(code=self.code, severity=self.severity, parameters=json_values)]

    def format_message(self, parameters: Parameters) -> str:
        """The template may name thresholds as well as `parameters`."""
        return _MessageFormatter().vformat(self.message, (), {**self.thresholds, **parameters})
