"""Rules on the rows of an input and their decisions, dates of birth and geography."""

from collections.abc import Sequence

from proxygap.tasks.common import limits
from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_malformed_rows(
    *, name: str, malformed_count: int, row_count: int, field_count: int, max_share: float, max_count: int
) -> Parameters | None:
    """Over `max_share` of a file's rows, or over `max_count`, have more or fewer fields than its header."""
    if malformed_count <= min(max_share * row_count, max_count):
        return None
    return {
        "name": name,
        "malformed_count": malformed_count,
        "row_count": row_count,
        "field_count": field_count,
    }


MALFORMED_ROWS = Rule(
    code="malformed_rows",
    stage=Stage.reading,
    severity=Severity.error,
    thresholds={"max_share": 0.01, "max_count": limits.MAX_MALFORMED_ROWS},
    check=check_malformed_rows,
    message="{name} has {malformed_count:,} malformed rows in the {row_count:,} read: they do not have the header's "
    "{field_count} fields. The limit is {max_share:.0%} of rows, and {max_count:,} in all. Quote the values that "
    "hold the separator, or export the file again.",
)


def check_declared_rows(*, name: str, row_count: int, declared_count: int) -> Parameters | None:
    """A HMDA submission has fewer loan rows than its transmittal row declares."""
    if row_count >= declared_count:
        return None
    return {"name": name, "row_count": row_count, "declared_count": declared_count}


TRUNCATED_SUBMISSION = Rule(
    code="truncated_submission",
    stage=Stage.reading,
    severity=Severity.error,
    check=check_declared_rows,
    message="{name} declares {declared_count:,} loan rows in its first line but holds {row_count:,}, so it is cut "
    "off. Copy it again, or correct the count.",
)


def check_decision_conflicts(*, conflict_count: int, headers: Sequence[str]) -> Parameters | None:
    """Of the decision columns that are read together, one approves an application that another denies."""
    return {"headers": list(headers)} if conflict_count else None


CONFLICTING_DECISIONS = Rule(
    code="conflicting_decisions",
    stage=Stage.reading,
    severity=Severity.error,
    check=check_decision_conflicts,
    message="The columns {headers:list} disagree: an application is approved in one and denied in another. Name "
    "only the one that holds the lender's decision, as in --column decision=HEADER or --column approved=HEADER.",
)


def check_birth_dates(*, column: str, impossible_count: int, max_age: int) -> Parameters | None:
    """A date of birth is after the application, or earlier than any living person's."""
    return {"column": column, "max_age": max_age} if impossible_count else None


IMPOSSIBLE_BIRTH_DATES = Rule(
    code="impossible_birth_dates",
    stage=Stage.reading,
    severity=Severity.error,
    check=check_birth_dates,
    message="{column} holds dates after the application, or over {max_age} years before it. Correct them, or leave "
    "them blank.",
)


def check_proxy_inputs(*, decided_count: int, has_proxy: bool, proxy: str) -> Parameters | None:
    """No decided application has a usable area, name or probability, or a reported group."""
    if has_proxy:
        return None
    requirement = f"what the proxy ({proxy}) needs"
    if proxy == "geography":
        requirement = "a place that the census table knows. "
        requirement += "A tract needs all 11 digits, or state and county columns beside it"
    return {"decided_count": decided_count, "requirement": requirement}


NO_PROXY_INPUTS = Rule(
    code="no_proxy_inputs",
    stage=Stage.proxy,
    severity=Severity.error,
    check=check_proxy_inputs,
    message="None of the {decided_count:,} decided applications has {requirement}. Check the columns (--column), and "
    "--census or --boundaries if you gave them.",
)
