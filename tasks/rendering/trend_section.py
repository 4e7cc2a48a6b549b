"""The section on earlier periods, for a report's page and for the history page."""

from collections.abc import Iterator, Sequence
from statistics import mode

from proxygap.tasks.domain.groups import GROUP_LABELS, MEMBER_LABELS
from proxygap.tasks.report.amounts import Row, describe_gap_unit
from proxygap.tasks.report.codes import FindingStatus
from proxygap.tasks.report.section_figures import (
    build_interval,
    format_gap_cell,
    get_gap_axis_label,
)
from proxygap.tasks.report.sections import (
    Section,
    SequenceChart,
    TextTable,
)

MAX_PERIODS = 36
MISSING_PERIOD = dict.fromkeys(("gap", "gap_low", "gap_high"))


def build_trend_section(history: Sequence[Row], outcomes: Sequence[Row]) -> Iterator[Section]:
    """Charts of the first of `outcomes` and a table of each, from one attribute's rows of `history`."""
    rows, main_outcome = [row for row in history if row["is_headline"]], outcomes[0]
    periods = list(dict.fromkeys(row["period"] for row in rows))[-MAX_PERIODS:]
    charts = [
        SequenceChart(
            title=f"{label}: {get_gap_axis_label(main_outcome)}",
            description=f"The gap for {label} applicants by period",
            axis_label="period",
            intervals=[
                build_interval(period, row, main_outcome) for period, row in zip(periods, series, strict=True)
            ],
        )
        for label, series in _collect_group_series(rows, main_outcome, periods).items()
    ]
    if not charts:
        return
    latest_row = rows[-1]
    estimator = mode(row["estimator"] for row in rows if row["period"] == latest_row["period"])
    paragraphs = [
        f"Each period's gap from {MEMBER_LABELS[latest_row['reference_group']]} and its range, by the "
        f"{estimator} estimator. The charts are of the {main_outcome['phrase']}."
    ]
    changed_settings = {
        row["period"]: row.get("settings_changed") for row in rows if row["period"] in periods[1:]
    }
    for period, names in changed_settings.items():
        if names:
            paragraphs.append(
                f"The method changed in {period} ({names}), so earlier gaps may not be comparable."
            )
    tables = [_tabulate_trend(rows, outcome, periods) for outcome in outcomes]
    yield Section(key="trend", title="The trend", paragraphs=paragraphs, charts=charts, tables=tables)


def _collect_group_series(rows: Sequence[Row], outcome: Row, periods: Sequence[str]) -> dict[str, list[Row]]:
    """By group label, a row for each of `periods`. A group with no gap in any period is omitted."""
    outcome_rows = [row for row in rows if row["outcome"] == outcome["outcome"]]
    rows_by_key = {(row["period"], row["applicant_group"]): row for row in outcome_rows}
    groups = dict.fromkeys(row["applicant_group"] for row in outcome_rows if row["gap"] is not None)
    return {
        GROUP_LABELS[group]: [rows_by_key.get((period, group), MISSING_PERIOD) for period in periods]
        for group in groups
    }


def _tabulate_trend(rows: Sequence[Row], outcome: Row, periods: Sequence[str]) -> TextTable:
    columns = {
        label: [_format_period_cell(row, outcome) for row in series]
        for label, series in _collect_group_series(rows, outcome, periods).items()
    }
    return TextTable(
        header=["Period", *columns],
        rows=list(zip(periods, *columns.values(), strict=True)) if columns else [],
        caption=f"{outcome['label']}: the gap {describe_gap_unit(outcome)}",
    )


def _format_period_cell(row: Row, outcome: Row) -> str:
    if row is MISSING_PERIOD:
        return "-"
    gap = format_gap_cell(row, outcome)
    return f"{gap}, adverse" if row["status"] == FindingStatus.adverse else gap
