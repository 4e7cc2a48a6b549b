"""Rules on the groups that applicants reported."""

from collections.abc import Collection, Sequence

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.validation.rule import Rule, Stage


def check_unreported_share(
    *, attribute: str, reported_count: float, total_count: float, max_share: float
) -> Parameters | None:
    """There is no proxy, and over `max_share` of the applications report no group."""
    share = 1 - reported_count / total_count
    return {"attribute": attribute, "share": share} if share > max_share else None


UNREPORTED_EXCLUDED = Rule(
    code="unreported_excluded",
    stage=Stage.report,
    severity=Severity.warning,
    thresholds={"max_share": 0.05},
    check=check_unreported_share,
    message="{share:.0%} of applications have no reported {attribute}, and are left out.",
)


def check_hispanic_count(*, hispanic_counts: Sequence[float]) -> Parameters | None:
    """Race is reported, and no applicant is reported as Hispanic."""
    return {} if hispanic_counts and not any(hispanic_counts) else None


NO_REPORTED_HISPANIC = Rule(
    code="no_reported_hispanic",
    stage=Stage.report,
    severity=Severity.warning,
    check=check_hispanic_count,
    message="No applicant is reported as Hispanic. If the file lacks ethnicity, Hispanic applicants count under "
    "their race, mostly White, which tends to shrink the gaps.",
)


def check_one_group_reports(*, note_codes: Collection[str]) -> Parameters | None:
    """`combined` fell back to `calibrated`, since the reports are all inside or all outside the reference group."""
    return {} if Note.one_group_reports in note_codes else None


ONE_GROUP_REPORTS = Rule(
    code="one_group_reports",
    stage=Stage.outcomes,
    severity=Severity.warning,
    check=check_one_group_reports,
    message="the group is reported only for the reference group, or only for others. So the headline rests on the"
    " proxy alone.",
)


def check_few_reports(*, note_codes: Collection[str]) -> Parameters | None:
    """In a report from 0.1 or 0.2, `combined` fell back to `calibrated`, since too few applicants report a group."""
    return {} if Note.few_reports in note_codes else None


FEW_REPORTS = Rule(
    code="few_reports",
    stage=Stage.outcomes,
    severity=Severity.warning,
    affects_findings=False,
    check=check_few_reports,
    message="too few applicants report their group to improve on the proxy. So the headline rests on the proxy "
    "alone.",
)


def check_unlike_reports(*, note_codes: Collection[str]) -> Parameters | None:
    """`combined` found that the proxy's gap differs between applicants with and without a reported group."""
    return {} if Note.unlike_reports in note_codes else None


UNLIKE_REPORTS = Rule(
    code="unlike_reports",
    stage=Stage.outcomes,
    severity=Severity.warning,
    check=check_unlike_reports,
    message="the proxy shows a different gap among those who do not report their group. The combined gap allows "
    "for that, and the reported gap does not.",
)
