"""The rows of the table `regression`: each model's coefficients, robust standard errors and fit."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.adjusted.control_model import (
    Term,
)
from proxygap.tasks.estimators.adjusted.fit_summary import FitSummary
from proxygap.tasks.stats.normal import compute_p_value

# Of a logit coefficient. A finite one has a variance of about 1 / count, and a diverging one stops above 1e9.
MAX_FINITE_VARIANCE = 1e4


def describe_terms(summary: FitSummary, groups: Sequence[str]) -> Iterator[dict[str, Any]]:
    """A row for each term that has applications."""
    counts, standard_errors = summary.column_counts, summary.standard_errors
    terms = [*summary.control_terms, *(Term(name=f"group={group}") for group in groups)]
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = compute_p_value(np.abs(summary.coefficients) / standard_errors)
    banded_controls = {term.control for term in terms if term.low is not None}
    for column in np.flatnonzero(counts > 0).tolist():
        term = terms[column]
        # Rare text in a numeric column may be applicant-level data, such as a name in the wrong field.
        is_redacted = (
            term.control in banded_controls
            and term.low is None
            and not term.name.endswith("=(missing)")
            and round(counts[column]) < MIN_PROXY_APPLICATIONS
        )
        row: dict[str, Any] = {
            "term": f"{term.control}=(rare value {column})" if is_redacted else term.name,
            "control": term.control,
            "level_low": term.low,
            "level_high": term.high,
            "term_applications": counts[column],
        }
        if summary.is_logit and summary.model_variances[column] > MAX_FINITE_VARIANCE:
            yield row | {"note_code": Note.jointly_separated}
        elif summary.columns.is_estimated[column]:
            coefficient = summary.coefficients[column]
            yield row | {
                "coefficient": coefficient,
                "standard_error": standard_errors[column],
                "p_value": p_values[column],
            }
        elif not summary.has_unseparated_rows[column]:
            yield row | {"note_code": Note.separated}
        else:
            yield row | {
                "coefficient": 0.0,
                "note_code": Note.base_level if summary.columns.is_base[column] else Note.collinear,
            }
