"""A remediation's summary, for the terminal and the workbook. It holds aggregates only."""

import json
import textwrap
from collections.abc import Sequence
from typing import Any

from proxygap.tasks.analyses.remediation.fund import BASIS_POINT, Fund
from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.domain.options import RemediationOptions, StudyOptions
from proxygap.tasks.estimators.gaps import INTERVAL_SUFFIXES

LINE_WIDTH = 100


def list_group_rows(fund: Fund) -> list[dict[str, Any]]:
    """A row for each compared group. One with no adverse finding has a fund of 0 and no gap."""
    rows = []
    for finding in fund.gaps.findings:
        row = {name: finding[name] for name in ("applicant_group", "outcome", "estimator", "status")}
        gaps, amounts, expected_count = [None] * 3, [0.0] * 3, None
        if row["applicant_group"] in fund.gaps.groups:
            index = fund.gaps.groups.index(row["applicant_group"])
            gaps = (fund.gaps.rate_gaps[:, index] / BASIS_POINT).tolist()
            amounts, expected_count = fund.amounts[:, index].tolist(), float(fund.expected_contracts[index])
        for name, values in (("gap_basis_points", gaps), ("fund", amounts)):
            row |= {name + suffix: value for suffix, value in zip(INTERVAL_SUFFIXES, values, strict=True)}
        rows.append(row | {"expected_contracts": expected_count})
    return rows


def describe_remediation(
    fund: Fund, study: StudyOptions, options: RemediationOptions, warnings: Sequence[str]
) -> list[str]:
    """The result, each group's part, the assumptions and the `warnings`, as paragraphs. "" separates sections."""
    outcome_name = fund.gaps.outcome["outcome"]
    paragraphs = [f"Fund: 0. No group has an adverse finding in {outcome_name}, so there are no payees."]
    if fund.gaps.groups:
        total, low, high = fund.amounts.sum(axis=1)
        paragraphs = [
            f"Fund: {total:,.0f} (range {low:,.0f} to {high:,.0f}), in the currency of {options.amount}, over "
            f"{fund.contract_count:,} contracts.",
            f"Payees: {fund.payee_count:,} contracts have a probability of at least {options.cutoff:g} of being in "
            f"a group with an adverse finding. Their overcharges total {fund.payee_total:,.0f}.",
        ]
    paragraphs += ["", *map(_describe_group, list_group_rows(fund))]
    paragraphs += ["", "Assumptions:", *(f"- {text}" for text in _list_assumptions(fund, study, options))]
    return paragraphs + (["", *warnings] if warnings else [])


def wrap_paragraphs(paragraphs: Sequence[str]) -> str:
    return "\n".join(
        textwrap.fill(text, LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False) for text in paragraphs
    )


def _describe_group(row: dict[str, Any]) -> str:
    label = GROUP_LABELS[row["applicant_group"]]
    if row["expected_contracts"] is None:
        return f"{label}: nothing, since the finding is {row['status'].replace('_', ' ')}."
    return (
        "{label}: {fund:,.0f} (range {fund_low:,.0f} to {fund_high:,.0f}), for {expected_contracts:,.0f} expected "
        "contracts and a gap of {gap_basis_points:.1f} basis points ({gap_basis_points_low:.1f} to "
        "{gap_basis_points_high:.1f}) by {estimator}."
    ).format(label=label, **row)


def _list_assumptions(fund: Fund, study: StudyOptions, options: RemediationOptions) -> list[str]:
    adjustment = "with no controls"
    if controls := fund.gaps.outcome["controls"]:
        adjustment = f"adjusted for {', '.join(json.loads(controls))}"
    period = "the full term, with no prepayment or default"
    if options.expected_life:
        period = (
            f"an expected life of {options.expected_life:g} months, or the term if that is shorter. A difference "
            "in the balance at payoff is not included"
        )
    units = (
        f"{options.rate} is an annual rate in {options.rate_unit}, {study.outcomes[0]} is in {fund.gaps.unit}"
    )
    return [
        f"The gap is that of {study.outcomes[0]} against {GROUP_LABELS[study.reference_group]} applicants, "
        f"{adjustment}. One gap per group applies to every originated contract that has a value"
        + (f", whatever its {' and '.join(study.by)}." if study.by else "."),
        f"{units}, and {options.term} is in months. The mean rate is {fund.mean_rate:.2%}, and the mean term "
        f"{fund.mean_term:.0f} months.",
        "An overcharge is the level monthly payments at the contract rate, less those at that rate minus the gap, "
        f"over {period}. Nothing is discounted, and no interest is added.",
        "The fund weights each overcharge by the group's probability, which is 0 or 1 if the group is reported. "
        "Its range takes every gap at the same end of its range, and the probabilities as exact.",
        "A payee's overcharge is that of the likeliest group with an adverse finding. A probability does not "
        "establish a person's group, and this estimate is not a finding of liability.",
    ]
