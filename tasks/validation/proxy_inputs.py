"""Rules on the names and the supplied probabilities of an input."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage

COMPANY_PATTERN = re.compile(
    r"(?i)\b(bank|bancorp|credit union|mortgage|financial|lending|loans|savings|branch|llc|inc|corp|company)\b"
)


def check_name_order(
    *, column: str, is_given_name: Sequence[bool], min_name_count: int, max_share: float
) -> Parameters | None:
    """Over `max_share` of `min_name_count` or more distinct surnames are first names, and `--column` does not
    declare the column.
    """
    is_swapped = len(is_given_name) >= min_name_count and np.mean(is_given_name) > max_share
    return {"column": column} if is_swapped else None


SWAPPED_NAMES = Rule(
    code="swapped_names",
    stage=Stage.reading,
    severity=Severity.error,
    thresholds={"min_name_count": 20, "max_share": 0.5},
    check=check_name_order,
    message="{column} has first names where surnames should be. Declare its content: --column full_name=HEADER for "
    "John Smith, --column last_first=HEADER for Smith John, or --column first_name=HEADER, with "
    "--column last_name=HEADER for the surnames.",
)


def check_company_names(*, column: str, names: Sequence[str], max_share: float) -> Parameters | None:
    """Over `max_share` of the values under the header `name` have a word such as Bank or LLC, and `--column` does
    not declare the column.
    """
    company_count = sum(bool(COMPANY_PATTERN.search(name)) for name in names)
    return {"column": column} if company_count > max_share * len(names) else None


FIRM_NAMES = Rule(
    code="firm_names",
    stage=Stage.reading,
    severity=Severity.error,
    thresholds={"max_share": 0.5},
    check=check_company_names,
    message="{column} holds the names of firms or branches, not of applicants. Ignore it with --column full_name= "
    "or confirm it with --column full_name=name.",
)


def check_probabilities(
    *, roles: Sequence[str], probabilities: NDArray[Any], has_text: bool, tolerance: float
) -> Parameters | None:
    """A row's supplied probabilities are negative, are not numbers, or do not sum to 1 or 100 within the relative
    `tolerance`, which allows six values rounded to two decimals.
    """
    totals = np.nansum(probabilities, axis=0)
    is_normalized = (np.abs(totals - 1) <= tolerance) | (np.abs(totals / 100 - 1) <= tolerance)
    is_valid = (is_normalized | np.isnan(probabilities).all(axis=0)).all() and not (probabilities < 0).any()
    return None if is_valid and not has_text else {"roles": ", ".join(roles), "first_role": roles[0]}


INVALID_PROBABILITIES = Rule(
    code="invalid_probabilities",
    stage=Stage.reading,
    severity=Severity.error,
    thresholds={"tolerance": 0.031},
    check=check_probabilities,
    message="In each row, {roles} must be numbers of 0 or more that sum to 1 (or 100), or all be blank. Correct them, "
    "declare a missing one with --column p_GROUP=HEADER, or ignore them with --column {first_role}=",
)
