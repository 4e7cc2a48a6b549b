"""Each challenger's conclusion with its figures, for the page and the terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

from proxygap.tasks.analyses.model_comparison.conclusions import Conclusion, RatioChange
from proxygap.tasks.analyses.model_comparison.schema import list_interval_names
from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.selection import filter_rows

CONCLUSION_TEXTS = {
    Conclusion.less_discriminatory: "is less discriminatory: a ratio improves, no group is shown to be worse off, and "
    "any loss in AUC is within {tolerance:g}",
    Conclusion.insufficient_data: "cannot be compared: no group has a ratio under both scores",
    Conclusion.no_improvement: "is not named as less discriminatory: no ratio improves both materially and "
    "significantly",
    Conclusion.other_group_worse: "is not named as less discriminatory: a ratio improves, but another group is worse "
    "off",
    Conclusion.accuracy_unknown: "improves a ratio, but cannot be named as less discriminatory: its accuracy is "
    "unknown",
    Conclusion.accuracy_loss: "is not named as less discriminatory: a ratio improves, but the loss in AUC is over "
    "{tolerance:g}",
    Conclusion.accuracy_uncertain: "is not named as less discriminatory: a ratio improves, but the loss in AUC may be "
    "over {tolerance:g}",
}
CHANGE_LABELS = {change: change.replace("_", " ") for change in RatioChange}


def select_comparison_rows(report: Report, **keys: Any) -> list[Row]:
    table = report.tables.get("model_comparison")
    return [] if table is None else filter_rows(table, **keys).to_pylist()


def format_estimate(row: Row, name: str, number_format: str, scale: float = 1) -> str:
    """The column `name` times `scale` with its range, or a dash if it is null."""
    point, low, high = (
        "-" if row[column] is None else format(scale * row[column], number_format)
        for column in list_interval_names(name)
    )
    return point if row[name] is None else f"{point} ({low} to {high})"


def list_conclusion_sentences(report: Report) -> Iterator[str]:
    """A heading, each challenger's conclusion and figures, and what cannot be concluded."""
    rows = select_comparison_rows(report)
    if not rows:
        return
    champion, *challengers = dict.fromkeys(row["model_score"] for row in rows)
    champion_rows = select_comparison_rows(report, model_score=champion, is_champion_rate=True)
    first_row, settings = rows[0], report.manifest.settings
    if champion_rows:
        yield (
            f"Challengers to {champion}, at its approval rate of {champion_rows[0]['approval_rate']:.1%}. Adverse "
            f"impact ratios are against {GROUP_LABELS[first_row['reference_group']]} applicants, by "
            f"{first_row['estimator']}, with ranges in parentheses."
        )
    else:
        yield (
            f"Challengers to {champion}: it approves every application or none, so only the sweep is compared. Give "
            "its cutoff with --approve-above or --approve-below."
        )
    for challenger in challengers:
        if champion_rows:
            challenger_rows = select_comparison_rows(report, model_score=challenger, is_champion_rate=True)
            conclusion = CONCLUSION_TEXTS[challenger_rows[0]["conclusion"]]
            yield f"{challenger} {conclusion.format(tolerance=settings.auc_tolerance)}."
            yield from _describe_figures(champion_rows, challenger_rows)
        conclusions = {
            row["approval_rate"]: row["conclusion"] for row in rows if row["model_score"] == challenger
        }
        if first_row["auc"] is not None:
            named_count = list(conclusions.values()).count(Conclusion.less_discriminatory)
            yield f"{challenger} meets the rule at {named_count} of the {len(conclusions)} approval rates compared."
    yield from _list_limits(first_row, has_performance=bool(settings.repaid or settings.defaulted))


def _describe_figures(champion_rows: Sequence[Row], challenger_rows: Sequence[Row]) -> Iterator[str]:
    for champion, row in zip(champion_rows, challenger_rows, strict=True):
        if row["ratio_change"]:
            yield (
                f"{GROUP_LABELS[row['applicant_group']]}: ratio {format_estimate(row, 'approval_ratio', '.3f')} "
                f"against {format_estimate(champion, 'approval_ratio', '.3f')}, a difference of "
                f"{format_estimate(row, 'approval_ratio_difference', '+z.3f')}: {CHANGE_LABELS[row['ratio_change']]}."
            )
    champion, row = champion_rows[0], challenger_rows[0]
    if row["auc"] is not None:
        yield (
            f"AUC {row['auc']:.4f} against {champion['auc']:.4f}, a difference of "
            f"{format_estimate(row, 'auc_difference', '+z.4f')}."
        )
    if row["bad_rate_difference"] is not None:
        yield (
            f"Bad rate {row['bad_rate']:.2%} against {champion['bad_rate']:.2%}, a difference of "
            f"{format_estimate(row, 'bad_rate_difference', '+z.2f', 100)} points."
        )


def _list_limits(row: Row, *, has_performance: bool) -> Iterator[str]:
    if row["auc"] is None:
        cause = "Too few loans are known to have repaid or defaulted"
        if not has_performance:
            cause = "There is no repayment column (--repaid or --defaulted)"
        yield (
            f"{cause}, so it cannot be concluded that a challenger predicts as well as the champion. Even a random "
            "score improves the ratios."
        )
    elif row["known_repayments"] < row["compared_applications"]:
        yield (
            f"Repayment is known for {row['known_repayments']:,.0f} of {row['compared_applications']:,.0f} "
            "applications. AUC and bad rate say nothing of the others, some of which a challenger would approve."
        )
    if row["unscored_applications"]:
        yield f"Not compared, for lack of a score: {row['unscored_applications']:,.0f} of the decided applications."
