"""Rules on a --branches file."""

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_branch_locations(
    *, name: str, unlocated_count: int, row_count: int, max_share: float
) -> Parameters | None:
    """Over `max_share` of the lender's branches have neither coordinates in the United States nor a tract."""
    parameters = {"name": name, "unlocated_count": unlocated_count, "row_count": row_count}
    return parameters if unlocated_count > max_share * row_count else None


UNLOCATED_BRANCHES = Rule(
    code="unlocated_branches",
    stage=Stage.reading,
    severity=Severity.error,
    thresholds={"max_share": 0.5},
    check=check_branch_locations,
    message="{unlocated_count:,} of the {row_count:,} branches in {name} have neither coordinates in the United "
    "States nor an 11-digit tract. Check that coordinates are in degrees, and that latitude and longitude are not "
    "swapped.",
)
