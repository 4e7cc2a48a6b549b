"""Rules on whether the inputs have the approvals and denials that a gap needs."""

from proxygap.tasks.common.errors import NothingToCompareError
from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage

FILTERED_SCOPE = " that --where keeps"


def check_row_count(*, name: str, row_count: int) -> Parameters | None:
    """The input has no data rows."""
    return None if row_count else {"name": name}


NO_ROWS = Rule(
    code="no_rows",
    stage=Stage.decisions,
    severity=Severity.error,
    check=check_row_count,
    message="{name} has a header and no data rows.",
)


def check_kept_count(*, row_count: int, kept_count: int) -> Parameters | None:
    """`--where` keeps no row."""
    return None if kept_count else {"row_count": row_count}


NO_ROWS_KEPT = Rule(
    code="no_rows_kept",
    stage=Stage.decisions,
    severity=Severity.error,
    check=check_kept_count,
    message="--where keeps none of the {row_count:,} rows. Check its values against the file's.",
    error_type=NothingToCompareError,
)


def check_decided_count(*, kept_count: int, decided_count: int, is_filtered: bool) -> Parameters | None:
    """No row is an approval or a denial."""
    return (
        None if decided_count else {"kept_count": kept_count, "scope": FILTERED_SCOPE if is_filtered else ""}
    )


NO_DECISIONS = Rule(
    code="no_decisions",
    stage=Stage.decisions,
    severity=Severity.error,
    check=check_decided_count,
    message="There are no decided applications: none of the {kept_count:,} rows{scope} is an approval (HMDA "
    "actions 1 and 2) or a denial (3). Check the decision column, or use a file of all records.",
    error_type=NothingToCompareError,
)


def check_decision_variation(
    *, approved_count: int, denied_count: int, blank_count: int, is_filtered: bool
) -> Parameters | None:
    """Every decision is the same, and the study has no other outcome."""
    if approved_count and denied_count:
        return None
    absent_decision = "denied" if approved_count else "approved"
    return {
        "decided_count": approved_count + denied_count,
        "scope": FILTERED_SCOPE if is_filtered else "",
        "decision": "approved, as in a file of originations only" if approved_count else "denied",
        "hint": f" If a blank means no, add --value decision:={absent_decision}." if blank_count else "",
    }


CONSTANT_DECISION = Rule(
    code="constant_decision",
    stage=Stage.decisions,
    severity=Severity.error,
    check=check_decision_variation,
    message="No approval gap can be estimated: all {decided_count:,} decided applications{scope} were {decision}."
    " Use a file with both approvals and denials, such as HMDA's all-records download, or compare another"
    " column with --outcome.{hint}",
    error_type=NothingToCompareError,
)


def check_extract_denials(
    *, extract: Parameters, denial_rate: float, related_count: int, max_expected_denials: float
) -> Parameters | None:
    """A file's year has no denials where over `max_expected_denials` are expected, and no input of that year and
    those states has any."""
    is_unexpected = extract["approved_count"] * denial_rate > max_expected_denials
    return extract if is_unexpected and not related_count else None


EXTRACT_WITHOUT_DENIALS = Rule(
    code="extract_without_denials",
    stage=Stage.decisions,
    severity=Severity.error,
    thresholds={"max_expected_denials": 30},
    check=check_extract_denials,
    message="{name} has no denials among its {approved_count:,} decisions{period}, unlike the other files, which "
    "would distort every approval gap. Use its all-records version, or leave it out. If it is complete, "
    "join it to one of the others. To compare prices alone, keep just the originations with --where.",
)


def check_related_denials(
    *, extract: Parameters, denial_rate: float, has_denials_file: bool, max_expected_denials: float
) -> Parameters | None:
    """A file's year has no denials where over `max_expected_denials` are expected, and the inputs that could hold
    them also have originations."""
    is_unexpected = extract["approved_count"] * denial_rate > max_expected_denials
    return extract if is_unexpected and not has_denials_file else None


DENIALS_POSSIBLY_MISSING = Rule(
    code="denials_possibly_missing",
    stage=Stage.decisions,
    severity=Severity.warning,
    thresholds={"max_expected_denials": 30},
    check=check_related_denials,
    message="{name} has no denials among its {approved_count:,} decisions{period}. Unless they are elsewhere in "
    "the input, every approval gap is distorted.",
)


def check_person_count(*, decision: str, company_count: int, person_count: int) -> Parameters | None:
    """Every approval, or every denial, is a company's or a trust's."""
    return {"decision": decision} if company_count and not person_count else None


ONLY_COMPANIES = Rule(
    code="only_companies",
    stage=Stage.decisions,
    severity=Severity.error,
    check=check_person_count,
    message="Every {decision} application has HMDA's codes for a company or trust (race and ethnicity not "
    "applicable), and those are left out. If they are persons whose race was not collected, add --value "
    "race:7=unreported, with the file's own spelling in place of 7.",
    error_type=NothingToCompareError,
)


def check_company_count(*, company_count: int, share: float) -> Parameters | None:
    """Some applicants are companies or trusts."""
    return {"company_count": company_count, "share": share} if company_count else None


COMPANIES_EXCLUDED = Rule(
    code="companies_excluded",
    stage=Stage.decisions,
    severity=Severity.warning,
    affects_findings=False,
    check=check_company_count,
    message="Applications from companies or trusts are excluded from every comparison: {company_count:,} "
    "({share:.1%} of decided applications).",
)
