"""Select the gaps that remediation pays for, from a study's findings."""

from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.options import RATE_UNITS, RemediationOptions
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.codes import FindingStatus
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import get_deciding_estimate
from proxygap.tasks.report.selection import select_overall_rows


@dataclass(frozen=True, kw_only=True)
class AdverseGaps:
    outcome: Row  # of the outcomes table; the adjusted one, if the study has controls
    unit: str  # of the outcome, as a key of `RATE_UNITS`
    findings: list[Row]  # every group's, with the values of the estimator that decides its status
    groups: list[str]  # those with an adverse finding
    rate_gaps: Floats  # (3, groups): each gap and its lower and upper limit, as a positive annual proportion


def select_adverse_gaps(report: Report, options: RemediationOptions) -> AdverseGaps:
    """The overall findings in the one outcome column of `report`. Raises InputError unless it is a rate."""
    settings, outcomes = report.manifest.settings, report.tables["outcomes"].to_pylist()
    (name,) = settings.outcomes
    raw_outcome = next((row for row in outcomes if row["outcome"] == name), None)
    unit = options.outcome_unit or (raw_outcome and raw_outcome["unit"]) or options.rate_unit
    if not raw_outcome or raw_outcome["is_binary"] or unit not in RATE_UNITS:
        raise InputError(
            f"--outcome {name} is not a rate, so its gap cannot be amortized. Name the markup or the contract rate."
        )
    outcome = next((row for row in outcomes if row["adjusts"] == name), raw_outcome)
    if outcome["deviation"] is None or (settings.controls and not outcome["adjusts"]):
        reason = outcome["note"] or "No control applies to it."
        raise InputError(
            f"{outcome['outcome']} has no gap to remediate. {reason} Check --outcome and --control."
        )
    findings = [
        get_deciding_estimate(row)
        for row in select_overall_rows(report.tables["findings"], outcome=outcome["outcome"])
    ]
    adverse_findings = [row for row in findings if row["status"] == FindingStatus.adverse]
    sizes = [
        [abs(row["gap"]), *sorted([abs(row["gap_low"]), abs(row["gap_high"])])] for row in adverse_findings
    ]
    return AdverseGaps(
        outcome=outcome,
        unit=unit,
        findings=findings,
        groups=[row["applicant_group"] for row in adverse_findings],
        rate_gaps=np.reshape(sizes, (-1, 3)).T * RATE_UNITS[unit],
    )
