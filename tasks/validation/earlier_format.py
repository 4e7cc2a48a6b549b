"""Warnings on a format-1 report, which has no table `issues`. They are derived when it is opened."""

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_format_version(*, product_version: str, format_version: int) -> Parameters | None:
    """The report has format 1."""
    return {"product_version": product_version} if format_version == 1 else None


EARLIER_FORMAT = Rule(
    code="earlier_format",
    stage=Stage.report,
    severity=Severity.warning,
    affects_findings=False,
    check=check_format_version,
    message="proxygap {product_version} wrote this report. Its findings are derived from its tables, at the "
    "default tolerance.",
)


def check_earlier_methods(
    *, has_adjusted_gaps: bool, attribute: str, company_share: float
) -> Parameters | None:
    """A format-1 report has adjusted gaps, gaps by sex or companies, for which its methods were biased."""
    is_sex_study = attribute == "sex"
    limitations = {
        "Its adjusted gaps came from the earlier group-blind method, which understates a gap when the controls "
        "correlate with the group. Run the study again before relying on them.": has_adjusted_gaps,
        "It counts a joint application under its primary applicant's sex, which can create a gap.": is_sex_study,
        f"{company_share:.2%} of decided applications have race and ethnicity not applicable, which marks a company "
        "or trust. They are left out of combined, but not of the estimators that use the proxy alone.": company_share,
    }
    text = " ".join(limitation for limitation, applies in limitations.items() if applies)
    return {"text": text} if text else None


EARLIER_METHOD = Rule(
    code="earlier_method",
    stage=Stage.report,
    severity=Severity.warning,
    check=check_earlier_methods,
    message="{text}",
)


def check_stored_note(*, text: str | None) -> Parameters | None:
    """The manifest of a format-1 report records a warning that has no current rule."""
    return {"text": text} if text else None


STORED_NOTE = Rule(
    code="stored_note",
    stage=Stage.report,
    severity=Severity.warning,
    check=check_stored_note,
    message="{text}",
)
