"""Rules on loans that would count twice, within one table or across several."""

from collections.abc import Sequence

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage

# These decide which digests identify a loan or a file, for all of these rules.
MAX_ROWS_PER_ID = 20  # an id on more rows is a placeholder, such as 99999
MIN_DISTINCT_FIRST_ROWS = 20  # with fewer, two tables can start alike by chance


def check_file_contents(*, first_name: str, second_name: str, is_identical: bool) -> Parameters | None:
    """Two inputs have the same checksum, or the same first rows and row count."""
    return {"first_name": first_name, "second_name": second_name} if is_identical else None


DUPLICATE_FILE = Rule(
    code="duplicate_file",
    stage=Stage.reading,
    severity=Severity.error,
    check=check_file_contents,
    message="{first_name} and {second_name} are the same file, whose loans would count twice. Give it once.",
)


def check_first_rows(*, names: Sequence[str], digests: Sequence[str]) -> Parameters | None:
    """Two inputs start with the same rows."""
    first_indices: dict[str, int] = {}
    for index, digest in enumerate(digests):
        if (first_index := first_indices.setdefault(digest, index)) != index:
            return {"first_name": names[first_index], "second_name": names[index]}
    return None


SAME_FIRST_ROWS = Rule(
    code="same_first_rows",
    stage=Stage.reading,
    severity=Severity.error,
    check=check_first_rows,
    message="{first_name} and {second_name} start with the same loans, which would count twice. If each extract "
    "covers the year to date, give only the latest.",
)


def check_shared_loans(
    *,
    first_name: str,
    second_name: str,
    key: str,
    shared_count: int,
    loan_count: int,
    max_share: float,
    chance_count: int,
) -> Parameters | None:
    """Two inputs agree on the id, year, geography and decision of more loans than `chance_count` plus `max_share` of
    the smaller one. Fewer can agree by chance if each numbers its loans from 1."""
    if shared_count <= max_share * loan_count + chance_count:
        return None
    return {"first_name": first_name, "second_name": second_name, "key": key}


OVERLAPPING_FILES = Rule(
    code="overlapping_files",
    stage=Stage.reading,
    severity=Severity.error,
    thresholds={"max_share": 0.1, "chance_count": 5},
    check=check_shared_loans,
    message="{first_name} and {second_name} share loans, which would count twice: they agree on {key}, year, "
    "geography and decision. Give extracts that do not overlap or, if the loans only look alike, add --column"
    " application_id=",
)


def check_repeated_share(*, share: float, min_share: float) -> Parameters | None:
    """At least `min_share` of the decided rows repeat another's id, year, geography and decision."""
    return {"share": share} if share >= min_share else None


REPEATED_ROWS = Rule(
    code="repeated_rows",
    stage=Stage.reading,
    severity=Severity.warning,
    thresholds={"min_share": 0.01},
    check=check_repeated_share,
    message="About {share:.0%} of decided rows repeat another's id, geography and decision. Each counts as an "
    "application, which makes the ranges too narrow. Keep one row for each, with its primary applicant.",
)
