"""Rules on filters that match nothing, and on columns that were not used."""

from collections.abc import Sequence

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_filter_values(*, unmatched_conditions: Sequence[str]) -> Parameters | None:
    """A value in `--where` is on no row."""
    return {"conditions": " or ".join(unmatched_conditions)} if unmatched_conditions else None


WHERE_UNMATCHED = Rule(
    code="where_unmatched",
    stage=Stage.reading,
    severity=Severity.warning,
    check=check_filter_values,
    message="No row has {conditions}, which --where asks to keep. Check the spelling.",
)


def check_filtered_files(*, excluded_names: Sequence[str]) -> Parameters | None:
    """`--where` keeps no row of one of the inputs."""
    return {"names": excluded_names} if excluded_names else None


WHERE_EXCLUDES_FILE = Rule(
    code="where_excludes_file",
    stage=Stage.reading,
    severity=Severity.warning,
    check=check_filtered_files,
    message="--where keeps no row of {names:list}. If the values are written another way there, as HMDA's for "
    "refinancing are from 2018 on, list those too.",
)


def check_co_applicant_columns(*, unused_headers: Sequence[str]) -> Parameters | None:
    """The input describes co-applicants, and the study uses the primary applicant alone."""
    return {"headers": unused_headers} if unused_headers else None


CO_APPLICANT_UNUSED = Rule(
    code="co_applicant_unused",
    stage=Stage.reading,
    severity=Severity.warning,
    affects_findings=False,
    check=check_co_applicant_columns,
    message="The co-applicant's columns ({headers:list}) were not used: each application has its primary "
    "applicant's group. Add --co-applicants either to use them.",
)
