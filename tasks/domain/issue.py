"""The result of a data-quality rule that failed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

Parameters = Mapping[str, Any]


class Severity(StrEnum):
    error = "error"
    warning = "warning"


@dataclass(frozen=True, kw_only=True)
class Issue:
    """`parameters` fill the message template of the rule `code`. They are JSON values, never applicant data."""

    code: str
    severity: Severity
    parameters: Parameters = field(default_factory=dict)
