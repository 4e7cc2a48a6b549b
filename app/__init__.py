"""Estimate lending disparities by race when race is missing from the records."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from proxygap.tasks.common.errors import InputError

if TYPE_CHECKING:
    from proxygap.api import Remediation, remediate, review, run, score
    from proxygap.report import Report

__all__ = ["InputError", "Remediation", "Report", "remediate", "review", "run", "score"]


def __getattr__(name: str) -> Any:
    # The API loads on first use, so that `proxygap --help` does not wait for pandas and DuckDB.
    if name in __all__:
        return getattr(import_module("proxygap.api"), name)
    raise AttributeError(f"module 'proxygap' has no attribute {name!r}")
