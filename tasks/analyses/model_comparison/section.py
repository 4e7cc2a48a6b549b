"""The page's section on the model comparison."""

from collections.abc import Iterator, Sequence

from proxygap.tasks.analyses.model_comparison.sentences import (
    CHANGE_LABELS,
    format_estimate,
    list_conclusion_sentences,
    select_comparison_rows,
)
from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.codes import Area
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.section_figures import SUPPRESSED_LABEL, format_p_value, format_percent
from proxygap.tasks.report.sections import Chart, LineChart, Section, TextTable


def build_comparison_section(report: Report) -> Iterator[Section]:
    rows = select_comparison_rows(report)
    if not rows:
        return
    settings = report.manifest.settings
    groups = list(dict.fromkeys(row["applicant_group"] for row in rows if row["approval_ratio"] is not None))
    rows_by_group = {group: [row for row in rows if row["applicant_group"] == group] for group in groups}
    score_rows = [row for row in rows if row["applicant_group"] == rows[0]["applicant_group"]]
    charts: list[Chart] = [
        _build_sweep_chart(f"{GROUP_LABELS[group]}: adverse impact ratio", group_rows, "approval_ratio")
        for group, group_rows in rows_by_group.items()
    ]
    if any(row["bad_rate"] is not None for row in rows):
        charts.append(_build_sweep_chart("Bad rate of the approved loans", score_rows, "bad_rate"))
    tables = [
        _tabulate_ratios(
            [row for group in groups for row in rows_by_group[group] if row["is_champion_rate"]]
        ),
        _tabulate_accuracy([row for row in score_rows if row["is_champion_rate"]]),
        _tabulate_sweep(rows, groups),
    ]
    yield Section(
        key="model-comparison",
        area=Area.models,
        title="Challenger models",
        paragraphs=list(list_conclusion_sentences(report)),
        charts=charts,
        opening_tables=tables[:2],
        tables=tables[2:],
        notes=[
            "The rule: a challenger is less discriminatory if, at the same overall approval rate, a group's ratio "
            f"rises toward 1 by over {settings.ratio_tolerance:g} with a q-value under 0.05; no group's ratio "
            f"falls as much further below 1 with such a q-value; and the range of the difference "
            f"in AUC rules out a loss of over {settings.auc_tolerance:g}. The tolerances are settings, not legal "
            "standards.",
            "Applications that are tied at a cutoff each count as partly approved, as in a lottery, so every score "
            "has exactly the same approval rate. The ranges of differences are paired, so they can exclude zero "
            "where two scores' own ranges overlap. A dashed line marks the champion's approval rate.",
            "Compare on loans that no score was fitted or chosen on. Otherwise its figures are too favorable.",
            *dict.fromkeys(
                f"{GROUP_LABELS[row['applicant_group']]}: {row['note']}."
                for row in rows
                if row["note"] and row["is_champion_rate"]
            ),
        ],
    )


def _build_sweep_chart(title: str, rows: Sequence[Row], column: str) -> LineChart:
    series: dict[str, tuple[list[float], list[float | None]]] = {}
    for row in rows:
        approval_rates, values = series.setdefault(row["model_score"], ([], []))
        approval_rates.append(100 * row["approval_rate"])
        values.append(row[column])
    return LineChart(
        title=title,
        description=f"{title} under each score, by overall approval rate",
        axis_label="overall approval rate, %",
        series=series,
        tick_format="{x:.1%}" if column == "bad_rate" else "{x:.2f}",
        marked_position=next((100 * row["approval_rate"] for row in rows if row["is_champion_rate"]), None),
    )


def _tabulate_ratios(rows: Sequence[Row]) -> TextTable:
    return TextTable(
        header=["Group", "Score", "Approved", "Adverse impact ratio", "Difference", "q-value", "Change"],
        rows=[
            [
                GROUP_LABELS[row["applicant_group"]],
                row["model_score"],
                format_percent(row["rate"]),
                SUPPRESSED_LABEL
                if row["approval_ratio"] is None
                else format_estimate(row, "approval_ratio", ".3f"),
                format_estimate(row, "approval_ratio_difference", "+z.3f"),
                format_p_value(row["difference_q_value"]),
                CHANGE_LABELS.get(row["ratio_change"], "-"),
            ]
            for row in rows
        ],
        label_column_count=2,
        caption="Ratios at the champion's approval rate (range)",
    )


def _tabulate_accuracy(rows: Sequence[Row]) -> TextTable:
    return TextTable(
        header=["Score", "Approves", "Tied at cutoff", "AUC", "Difference", "Bad rate", "Difference, points"],
        rows=[
            [
                row["model_score"],
                f"{row['cutoff']:g} or {'above' if row['higher_is_approved'] else 'below'}",
                format_percent(row["cutoff_share"]),
                format_estimate(row, "auc", ".3f"),
                format_estimate(row, "auc_difference", "+z.4f"),
                format_percent(row["bad_rate"], "-"),
                format_estimate(row, "bad_rate_difference", "+z.2f", 100),
            ]
            for row in rows
        ],
        label_column_count=2,
        caption="Cutoffs and accuracy at the champion's approval rate (range)",
    )


def _tabulate_sweep(rows: Sequence[Row], groups: Sequence[str]) -> TextTable:
    differences: dict[tuple[str, float, str], list[str]] = {}
    for row in rows:
        if not row["is_champion"] and row["applicant_group"] in groups:
            key = row["model_score"], row["approval_rate"], row["conclusion"]
            differences.setdefault(key, []).append(format_estimate(row, "approval_ratio_difference", "+z.2f"))
    return TextTable(
        header=["Challenger", "Approval rate", "Conclusion", *(GROUP_LABELS[group] for group in groups)],
        rows=[
            [score, format_percent(approval_rate), conclusion.replace("_", " "), *cells]
            for (score, approval_rate, conclusion), cells in sorted(differences.items())
        ],
        label_column_count=3,
        caption="Differences from the champion's ratios, at each approval rate (range)",
    )
