"""Findings in English. Each sentence is rendered from a row of the findings table and its codes."""

import json

from proxygap.tasks.domain.groups import GROUP_LABELS, MEMBER_LABELS
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.report.amounts import (
    Row,
    append_unit,
    convert_gap,
    format_gap,
    format_interval,
    format_size,
    get_display_unit,
    get_gap_sign,
)
from proxygap.tasks.report.codes import CATEGORY_KINDS, Direction, FindingStatus, Reason, Unit
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import (
    Finding,
    get_deciding_estimate,
    get_headline_estimator,
    get_second_estimate,
    list_compared_outcomes,
)
from proxygap.tasks.report.labels import (
    capitalize_first,
    format_column_name,
    format_estimator_name,
    join_words,
)
from proxygap.tasks.report.notes import SUPPRESSION_CAUSES
from proxygap.tasks.report.selection import select_overall_rows

PROXY_DESCRIPTIONS = {
    ProxyMethod.bisg: "surname and geography (BISG)",
    ProxyMethod.bifsg: "first name, surname and geography (BIFSG)",
    ProxyMethod.cfpb: "surname and geography (the CFPB's BISG)",
}
SMALL_COUNT_REASONS = (Reason.too_few_applications, Reason.too_few_in_reference)
INTERVAL_ASSUMPTIONS = (
    "The sensitivity range assumes no particular cause: it spans a gap that comes wholly from the area to one that "
    "comes wholly from the person, with sampling error. It sets the status of an estimate from a proxy. "
    "The 95% prediction interval "
    "assumes that this lender resembles those in public HMDA in how much of a gap comes from the person."
)


def format_status(row: Row) -> str:
    """A finding's badge. A clear difference in an outcome with no adverse direction is not called inconclusive."""
    return "difference" if row["reason"] == Reason.descriptive else row["status"].replace("_", " ")


def get_suppression_cause(row: Row) -> str:
    """Why a finding has no gap, unless the cause is a small count."""
    if row["reason"] != Reason.suppressed:
        return ""
    return SUPPRESSION_CAUSES.get(row["note_code"], "the estimate is outside the possible range")


def describe_finding(row: Row, outcome: Row) -> str:
    """What a row of the findings table shows, and why it has its status."""
    members = MEMBER_LABELS[row["applicant_group"]]
    if reason := _describe_unproven_gap(row, outcome):
        return f"For {members}, {reason}."
    qualifications = {
        Reason.second_only: (
            f" That is by the {get_second_estimate(row)['estimator']} estimator; by {row['estimator']}, the gap is "
            f"{_format_estimate(row, outcome)}."
        ),
        Reason.not_flagged: " Among so many segments, that may be chance.",
        Reason.descriptive: " This describes repayment, not how applicants were treated.",
    }
    if outcome["kind"] in CATEGORY_KINDS:
        qualifications |= {
            Reason.not_flagged: " Among so many comparisons, that may be chance.",
            Reason.descriptive: " This category is not declared adverse.",
        }
    return _describe_gap(get_deciding_estimate(row), outcome) + qualifications.get(row["reason"], "")


def _describe_unproven_gap(row: Row, outcome: Row) -> str:
    """A clause on a gap that is suppressed, immaterial or inconclusive. Empty if its range excludes zero."""
    if row["reason"] == Reason.suppressed:
        return f"the gap is suppressed: {get_suppression_cause(row)}"
    if row["reason"] == Reason.too_few_applications:
        return f"the gap is suppressed: too few applications to compare ({round(row['applications']):,})"
    if row["reason"] == Reason.too_few_in_reference:
        return (
            f"the gap is suppressed: too few {GROUP_LABELS[row['reference_group']]} applications to compare with "
            f"({round(row['reference_applications']):,})"
        )
    gap_range, tolerance = append_unit(format_interval(row, outcome), outcome), format_tolerance(row, outcome)
    if row["status"] == FindingStatus.within_tolerance:
        return f"the gap's whole range, {gap_range}, is within the tolerance of {tolerance}"
    if row["reason"] == Reason.wide_interval:
        return (
            f"the data can neither show nor rule out a gap: the range, {gap_range}, includes zero and goes "
            f"beyond the tolerance of {tolerance}"
        )
    if row["reason"] == Reason.unconfirmed:
        second, status = get_second_estimate(row), row[f"{row['estimator']}_status"].replace("_", " ")
        return (
            f"a gap is not ruled out: it is {status} by {row['estimator']} (range {gap_range}), which "
            f"{second['estimator']} does not confirm: {_format_estimate(second, outcome)}"
        )
    return ""


def _format_estimate(row: Row, outcome: Row) -> str:
    if row["gap"] is None:
        return "suppressed"
    return f"{append_unit(format_gap(row['gap'], outcome), outcome)} (range {format_interval(row, outcome)})"


def format_tolerance(row: Row, outcome: Row) -> str:
    return append_unit(format_size(row["tolerance"], outcome), outcome)


def _describe_gap(row: Row, outcome: Row) -> str:
    """For a gap whose range excludes zero."""
    low, high = (format_size(limit, outcome) for limit in sorted([row["gap_low"], row["gap_high"]], key=abs))
    size, is_lower = append_unit(format_size(row["gap"], outcome), outcome), get_gap_sign(row) > 0
    members = MEMBER_LABELS[row["applicant_group"]]
    reference = f"{'comparable ' if outcome['adjusts'] else ''}{MEMBER_LABELS[row['reference_group']]}"
    if outcome["kind"] == "approval":
        statement = f"{members} were approved {size} {'less' if is_lower else 'more'} often than {reference}"
    else:
        comparison = "lower" if is_lower else "higher"
        subject = f"{outcome['phrase']} of {members}"
        if outcome["kind"] in CATEGORY_KINDS:
            subject = outcome["phrase"].replace("share", f"share of {members}", 1)
        statement = f"the {subject} was {size} {comparison} than that of {reference}"
    statement = f"{capitalize_first(statement)} (range {low} to {high})"
    if get_display_unit(outcome).name:
        return f"{statement}."
    basis_points = abs(convert_gap(row["gap"], {**outcome, "unit": Unit.percent}))
    if basis_points >= 100:
        return f"{statement}, in the column's own unit."
    return f"{statement}, which is {basis_points:.1f} basis points if the column is in percent."


def describe_controls(outcome: Row) -> str:
    return join_words([format_column_name(name) for name in json.loads(outcome["controls"])])


def format_prediction_interval(row: Row, outcome: Row) -> str:
    """The prediction interval of a row of the findings or the disparities, or "-" if it has none."""
    return format_interval(
        {**row, "gap_low": row["prediction_low"], "gap_high": row["prediction_high"]}, outcome
    )


def describe_prediction_interval(finding: Finding) -> str:
    """Empty unless the leading estimator has a prediction interval, and its gap is the one that is quoted."""
    row, outcome = finding.headline, finding.outcome
    if row["prediction_low"] is None or row["reason"] == Reason.second_only:
        return ""
    return f"The 95% prediction interval is {append_unit(format_prediction_interval(row, outcome), outcome)}."


def describe_counts(row: Row) -> str:
    """A finding's application counts, with the denials where the group is reported."""
    reference = GROUP_LABELS[row["reference_group"]]
    if row["estimator"] == "reported" and None not in (row["denials"], row["reference_denials"]):
        return (
            f"{row['denials']:,.0f} of {row['applications']:,.0f} were denied, against "
            f"{row['reference_denials']:,.0f} of {row['reference_applications']:,.0f} {reference} applications."
        )
    qualifier = "Applications" if row["estimator"] == "reported" else "Expected applications"
    counts = (
        f"{qualifier}: {row['applications']:,.0f}, against {row['reference_applications']:,.0f} {reference}."
    )
    if row["estimator"] != "reported" and row["reported_applications"] and row["denials"] is not None:
        counts += (
            f" Where reported, {row['denials']:,.0f} of {row['reported_applications']:,.0f} were denied."
        )
    return counts


def describe_robustness(finding: Finding) -> str:
    """Whether the finding holds under `combined`, if `reported` leads, or else under the standard estimators."""
    row, outcome = finding.headline, finding.outcome
    if row["estimator"] != "reported":
        return describe_estimator_agreement(finding)
    second = get_second_estimate(row)
    if row["reason"] not in (Reason.both_agree, Reason.leading_only) or second["gap"] is None:
        return ""
    return (
        f"Allowing for applicants who reported no group, the gap is {_format_estimate(second, outcome)}, which is "
        f"{second['status'].replace('_', ' ')}{' too' if row['reason'] == Reason.both_agree else ''}."
    )


def describe_estimator_agreement(finding: Finding) -> str:
    """Whether the standard estimators share the finding's direction, and how far apart their sizes are."""
    outcome = finding.outcome
    estimates = [estimate for estimate in finding.standard_estimates if estimate["gap"] is not None]
    if not estimates:
        return ""
    if finding.headline["reason"] == Reason.wide_interval:
        names = [format_estimator_name(estimate) for estimate in estimates if get_gap_sign(estimate)]
        return f"By sampling error alone, {join_words(names)} would show a gap." if names else ""
    if finding.status not in (FindingStatus.adverse, FindingStatus.favorable):
        return ""
    ordered = sorted(estimates, key=lambda estimate: convert_gap(estimate["gap"], outcome))
    sizes = [
        f"{append_unit(format_gap(estimate['gap'], outcome), outcome)} by {format_estimator_name(estimate)}"
        for estimate in ordered[:1] + ordered[1:][-1:]
    ]
    spread = f"from {sizes[0]} to {sizes[1]}" if sizes[1:] else sizes[0]
    sign = get_gap_sign(get_deciding_estimate(finding.headline))
    if names := [format_estimator_name(estimate) for estimate in estimates if get_gap_sign(estimate) != sign]:
        return f"This depends on the method: {join_words(names, 'or')} does not find it. The estimates run {spread}."
    return f"The standard estimators agree on its direction, which does not confirm its size: they give {spread}."


def describe_population(outcome: Row) -> str:
    """The rows on which a raw outcome is measured, without the column name that its `meaning` starts with."""
    _, separator, population = outcome["meaning"].rpartition(", on ")
    return f"It is measured on {population}." if separator else f"{outcome['meaning']}."


def describe_criteria(row: Row, outcome: Row) -> str:
    """The adverse direction and the tolerance by which an outcome's findings were classified."""
    tolerance = format_tolerance(row, outcome)
    if outcome["kind"] == "category":
        return f"This category is not declared adverse, so no gap in it is. The tolerance is {tolerance}."
    if outcome["kind"] == "adverse_category":
        return f"A larger share is declared adverse, and the tolerance is {tolerance}."
    if row["adverse_direction"] is None:
        return "This describes repayment, not how applicants were treated, so no gap in it is adverse."
    if outcome["kind"] != "column":
        return f"A lower approval rate is adverse, and the tolerance is {tolerance}."
    if row["adverse_direction"] == Direction.below:
        return f"A lower value is declared adverse, and the tolerance is {tolerance}."
    return f"A higher value is taken as adverse, unless you add --higher-is-better. The tolerance is {tolerance}."


def describe_headline_method(report: Report) -> str:
    """A sentence that names the leading estimator and the data that it uses."""
    estimator, attribute = get_headline_estimator(report), report.manifest.attribute
    proxy = PROXY_DESCRIPTIONS.get(report.manifest.proxy, report.manifest.proxy)
    main_outcome = list_compared_outcomes(report)[0]
    row = select_overall_rows(report.tables["findings"], outcome=main_outcome["outcome"])[0]
    if estimator == "calibrated":
        return (
            f"Findings use the calibrated estimator, which infers {attribute} from {proxy}. Its range allows for "
            "the proxy's bias."
        )
    if estimator == "combined":
        return f"Findings use the combined estimator: reported {attribute}, and a proxy from {proxy} for the rest."
    if row["reported_share"] >= 1:
        return f"Findings use reported {attribute}."
    statement = (
        f"Findings use reported {attribute}, known for {min(row['reported_share'], 0.99):.0%} of decisions."
    )
    if row["combined_status"] is None:
        return statement
    return f"{statement} The combined estimator checks them, with a proxy from {proxy} for the rest."
