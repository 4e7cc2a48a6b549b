"""Rank each outcome's findings in segments by status and size."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.codes import FindingStatus, Reason
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import list_headline_outcomes
from proxygap.tasks.report.selection import filter_rows


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """One outcome's findings in segments, and their counts by status."""

    outcome: Row
    top_findings: list[Row]  # of the findings table, with the adverse first
    adverse_count: int
    flagged_count: int  # adverse, favorable, or a significant difference in repayment
    inconclusive_count: int
    tested_count: int
    suppressed_count: int

    @property
    def statement(self) -> str:
        name = self.outcome["label"]
        if not self.tested_count:
            return f"{name}: every segment's gap is suppressed, so none was tested."
        text = f"{name}: {self.flagged_count:,} of {self.tested_count:,} gaps stand out"
        text += f", {self.adverse_count:,} of them adverse." if self.flagged_count else "."
        if self.inconclusive_count:
            text += f" Inconclusive: {self.inconclusive_count:,}."
        if self.suppressed_count:
            text += f" Suppressed, and so not tested: {self.suppressed_count:,} more."
        return text


def rank_segments(report: Report, limit: int | None) -> list[Ranking]:
    """One ranking per headline outcome, or none if the study has no segments.

    Each keeps its top `limit` findings, or all flagged ones if `limit` is None.
    """
    if not report.manifest.settings.by:
        return []
    findings = report.tables["findings"]
    segment_findings = findings.filter(pc.not_equal(findings["segment"], "all"))
    return [_rank_outcome(segment_findings, outcome, limit) for outcome in list_headline_outcomes(report)]


def _rank_outcome(segment_findings: pa.Table, outcome: Row, limit: int | None) -> Ranking:
    findings = filter_rows(segment_findings, outcome=outcome["outcome"])
    tested_findings = findings.filter(pc.not_equal(findings["status"], FindingStatus.insufficient_data))
    sort_keys = _get_sort_keys(tested_findings)
    order = pc.sort_indices(sort_keys, [(name, "descending") for name in sort_keys.column_names])
    flagged_count = pc.sum(sort_keys["is_flagged"]).as_py() or 0
    unflagged_findings = tested_findings.filter(pc.invert(sort_keys["is_flagged"]))
    return Ranking(
        outcome=outcome,
        top_findings=tested_findings.take(order[: flagged_count if limit is None else limit]).to_pylist(),
        adverse_count=pc.sum(sort_keys["is_adverse"]).as_py() or 0,
        flagged_count=flagged_count,
        inconclusive_count=len(filter_rows(unflagged_findings, status=FindingStatus.inconclusive)),
        tested_count=len(tested_findings),
        suppressed_count=len(findings) - len(tested_findings),
    )


def _get_sort_keys(findings: pa.Table) -> pa.Table:
    """Adverse findings first, then other flagged ones. Gaps against a group precede those in its favor."""
    is_adverse, excess = pc.equal(findings["status"], FindingStatus.adverse), findings["excess_denials"]
    is_other_flagged = pc.or_(
        pc.equal(findings["status"], FindingStatus.favorable),
        pc.equal(findings["reason"], Reason.descriptive),
    )
    return pa.table(
        {
            "is_adverse": is_adverse,
            "is_flagged": pc.or_(is_adverse, is_other_flagged),
            "has_excess_denials": pc.greater(excess, 0),
            "absolute_excess": pc.abs(excess),
            "negated_p_value": pc.negate(findings["p_value"]),
        }
    )
