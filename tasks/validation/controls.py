"""Rules on controls that would explain a gap away because they reveal the group or the outcome, or overfit."""

import re
from collections.abc import Sequence

from proxygap.tasks.common import limits
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.column_values import MAX_DISCRETE_VALUES
from proxygap.tasks.validation.rule import Rule, Stage

ATTRIBUTE_WORDS = {
    "race": "race|ethnicity",
    "sex": "sex|gender",
    "age": "(applicant|borrower) age|age of( co)? applicant",
}
CONFIRMATION = "If it is a legitimate credit factor, add --field {column}:credit_factor=true."
MIN_ABSENT_COUNT = 10


def check_control_name(*, column: str, attribute: str) -> Parameters | None:
    """A control's name has a word for the attribute, as `derived_race` and `customer_gender` do."""
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", column)).lower()
    is_named = re.search(rf"\b({ATTRIBUTE_WORDS[attribute]})\b", words)
    return {"column": column, "attribute": attribute} if is_named else None


CONTROL_NAMES_ATTRIBUTE = Rule(
    code="control_names_attribute",
    stage=Stage.reading,
    severity=Severity.error,
    check=check_control_name,
    message="--control {column} names {attribute}. If it gives away the group, remove it. " + CONFIRMATION,
)


def check_denial_reason_name(*, column: str) -> Parameters | None:
    """A control of approval has a name such as `denial_reason` or `reason_for_decline`."""
    is_named = re.search(r"(?i)(denial|decline)[\W_]?reason|reason[\W_]?for[\W_]?(denial|decline)", column)
    return {"column": column} if is_named else None


CONTROL_NAMES_DENIAL_REASON = Rule(
    code="control_names_denial_reason",
    stage=Stage.outcomes,
    severity=Severity.error,
    check=check_denial_reason_name,
    message="--control {column} names a denial reason, which follows from the decision. Remove it. "
    + CONFIRMATION,
)


def check_post_decision_controls(*, columns: Sequence[str], has_other_outcome: bool) -> Parameters | None:
    """A control is declared as known after the decision, and the study has no outcome column that it could adjust."""
    return {"column": columns[0]} if columns and not has_other_outcome else None


POST_DECISION_CONTROL = Rule(
    code="post_decision_control",
    stage=Stage.outcomes,
    severity=Severity.error,
    check=check_post_decision_controls,
    message="--control {column} is known only after the decision, so it cannot explain the decision. Remove it. If "
    "your file records it earlier, add --field {column}:known=before_decision.",
)


def check_copied_outcome(*, column: str, outcome: str, differing_count: int) -> Parameters | None:
    """A control equals a numeric outcome on every row that has the outcome."""
    return None if differing_count else {"column": column, "outcome": outcome}


CONTROL_EQUALS_OUTCOME = Rule(
    code="control_equals_outcome",
    stage=Stage.outcomes,
    severity=Severity.error,
    check=check_copied_outcome,
    message="The control {column} equals {outcome} on every row, so it would explain any gap. Remove it. "
    + CONFIRMATION,
)


def check_revealing_absence(
    *,
    column: str,
    outcome: str,
    absent_counts: Floats,
    totals: Floats,
    min_count: float,
    max_difference: float,
    max_share: float,
    min_difference: float,
) -> Parameters | None:
    """A control is absent for at least `min_count` applications, and over `max_difference` more often for denials
    (or another outcome's rarer result) than for the rest. Or it is absent for over `max_share` of them, and
    `min_difference` more often. Or it is absent over `max_share` less often. Absent is blank, a missing-value code,
    or one amount that most of them have, if they number at least `min_count`."""
    rare_share, other_share = absent_counts / totals
    difference = rare_share - other_share
    limit = min_difference if rare_share > max_share else max_difference
    if absent_counts.sum() < min_count or -max_share <= difference <= limit:
        return None
    return {"column": column, "outcome": outcome, "rare_share": rare_share, "other_share": other_share}


CONTROL_REVEALS_OUTCOME = Rule(
    code="control_reveals_outcome",
    stage=Stage.outcomes,
    severity=Severity.error,
    thresholds={
        "min_count": MIN_ABSENT_COUNT,
        "max_difference": 0.6,
        "max_share": 0.95,
        "min_difference": 0.1,
    },
    check=check_revealing_absence,
    message="The control {column} is missing or constant for {rare_share:.0%} of applications with one result of "
    "{outcome} and {other_share:.0%} with the other, so it may be recorded afterwards and would hide a gap. Remove "
    "it, or add --field {column}:known=after_decision (at_decision if only withdrawals lack it). "
    + CONFIRMATION,
)


def check_uneven_absence(
    *,
    column: str,
    outcome: str,
    absent_counts: Floats,
    totals: Floats,
    min_count: float,
    max_difference: float,
) -> Parameters | None:
    """A control is missing for at least `min_count` applications, and its missing share differs by over
    `max_difference` between the two results of a yes/no outcome."""
    rare_share, other_share = absent_counts / totals
    if absent_counts.sum() < min_count or abs(rare_share - other_share) <= max_difference:
        return None
    is_approval = outcome == "approval"
    return {
        "column": column,
        "outcome": outcome,
        "rare_share": rare_share,
        "other_share": other_share,
        "rare_rows": "denials" if is_approval else f"applications with the less common result in {outcome}",
        "other_rows": "approvals" if is_approval else "the others",
    }


CONTROL_UNEVENLY_MISSING = Rule(
    code="control_unevenly_missing",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={"min_count": MIN_ABSENT_COUNT, "max_difference": 0.1},
    check=check_uneven_absence,
    message="The control {column} is missing for {rare_share:.0%} of {rare_rows} and {other_share:.0%} of "
    "{other_rows}. If that follows from the outcome, it explains away part of the gap: compare a run without it. "
    + CONFIRMATION,
)


class TooManyLevelsError(InputError):
    """The controls fail the rule `too_many_control_levels`."""


def compute_level_limit(application_count: float) -> float:
    """Return the maximum number of control levels in a model of `application_count` applications."""
    return min(limits.MAX_CONTROL_LEVELS, application_count / 2)


def check_level_count(
    *,
    level_count: int,
    column_level_count: int,
    application_count: float,
    max_levels: int,
    max_column_levels: int,
    **labels: str,
) -> Parameters | None:
    """The controls have over `max_levels` levels in all. Or they have over half as many levels as there are
    applications, and one control has over `max_column_levels`."""
    is_ordinary = level_count <= max_levels and column_level_count <= max_column_levels
    if is_ordinary or level_count <= compute_level_limit(application_count):
        return None
    return {
        "level_count": level_count,
        "column_level_count": column_level_count,
        "application_count": application_count,
        **labels,
    }


TOO_MANY_CONTROL_LEVELS = Rule(
    code="too_many_control_levels",
    stage=Stage.outcomes,
    severity=Severity.error,
    thresholds={"max_levels": limits.MAX_CONTROL_LEVELS, "max_column_levels": 2 * MAX_DISCRETE_VALUES},
    check=check_level_count,
    message="The controls have {level_count:,} categories in all, {column_level_count:,} of them in {column}. The "
    "limit is {max_levels:,}, or half the {application_count:,.0f} applications with {outcome}. Leave that control "
    "out, or group its values.",
    error_type=TooManyLevelsError,
)
