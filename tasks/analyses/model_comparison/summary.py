"""Each challenger's conclusion in the executive summary."""

from collections.abc import Iterator

from proxygap.tasks.analyses.model_comparison.conclusions import Conclusion, RatioChange
from proxygap.tasks.analyses.model_comparison.sentences import select_comparison_rows
from proxygap.tasks.domain.groups import MEMBER_LABELS
from proxygap.tasks.report.codes import Area, FindingStatus
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.summary_items import KeyFinding, MatrixCell, MatrixRow, Priority, SummaryItem


def list_challenger_items(report: Report) -> Iterator[SummaryItem]:
    """At the champion's approval rate."""
    champions = {
        row["applicant_group"]: row
        for row in select_comparison_rows(report, is_champion_rate=True, is_champion=True)
    }
    all_rows = select_comparison_rows(report, is_champion_rate=True, is_champion=False)
    for score in dict.fromkeys(row["model_score"] for row in all_rows):
        rows = [row for row in all_rows if row["model_score"] == score and row["ratio_change"]]
        if not rows:
            continue
        is_named = rows[0]["conclusion"] == Conclusion.less_discriminatory
        # The lowest ratio among those that improve, or else among all.
        row = min(
            rows, key=lambda row: (row["ratio_change"] != RatioChange.better, row["approval_ratio_high"])
        )
        champion, members = champions[row["applicant_group"]], MEMBER_LABELS[row["applicant_group"]]
        change = f"from {champion['approval_ratio']:.2f} to {row['approval_ratio']:.2f}"
        status_text = "less discriminatory" if is_named else "not shown to be better"
        status = FindingStatus.favorable if is_named else FindingStatus.inconclusive
        cell = MatrixCell(status=status, status_text=status_text, figure=f"AIR {change} for {members}")
        yield MatrixRow(
            area=Area.models, label=f"Challenger {score}, by {report.manifest.attribute}", spanning_cell=cell
        )
        if is_named:
            yield KeyFinding(
                area=Area.models,
                status=status,
                status_text="less discriminatory alternative",
                statement=f"At the same approval rate, {score} raises the adverse impact ratio of {members} {change}, "
                f"with an AUC of {row['auc']:.3f} against {champion['auc']:.3f} for {champion['model_score']}.",
                next_step="Validate the challenger on loans that it was not fitted on, and record the "
                "decision on adopting it.",
                priority=Priority.subset,
            )
