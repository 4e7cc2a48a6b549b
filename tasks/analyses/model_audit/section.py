"""The page's section on the model audit."""

from collections.abc import Iterator, Sequence

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.codes import Area
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import (
    Finding,
    get_headline_estimator,
    list_compared_outcomes,
    list_findings,
)
from proxygap.tasks.report.section_figures import (
    build_findings_chart,
    format_gap_cell,
    format_percent,
)
from proxygap.tasks.report.sections import (
    Chart,
    LineChart,
    Section,
    TextTable,
)
from proxygap.tasks.report.selection import select_overall_rows
from proxygap.tasks.report.sentences import format_status


def build_audit_section(report: Report) -> Iterator[Section]:
    """Each group's rate and gap in every fairness criterion and score band."""
    outcomes = list_compared_outcomes(report)
    criteria = [outcome for outcome in outcomes if outcome["kind"] == "audit"]
    bands = [outcome for outcome in outcomes if outcome["kind"] == "band"]
    if not criteria:
        return
    charts: list[Chart] = [
        build_findings_chart(criterion["meaning"], list_findings(report, criterion)) for criterion in criteria
    ]
    if bands:
        charts.append(_build_calibration_chart(report, bands))
    rate_table = TextTable(
        header=["Measure", *_get_group_rates(report, criteria[0])],
        rows=[
            [outcome["meaning"], *map(format_percent, _get_group_rates(report, outcome).values())]
            for outcome in (*criteria, *bands)
        ],
        caption="Rates",
    )
    gap_table = TextTable(
        header=["Measure", *(finding.label for finding in list_findings(report, criteria[0]))],
        rows=[
            [outcome["meaning"], *map(_format_audit_gap, list_findings(report, outcome))]
            for outcome in (*criteria, *bands)
        ],
        caption="Gaps in percentage points (range), positive if the group's rate is lower",
    )
    yield Section(
        key="audit",
        area=Area.models,
        title="Model audit",
        paragraphs=[
            "Demographic parity asks that groups be approved equally often. Equalized odds asks that "
            "those who repay, and those who default, be approved equally often in each group. "
            "Calibration and predictive value ask that a score or an approval mean the same chance of "
            "repayment in each group.",
            "When groups' base rates differ, these criteria cannot all hold, short of a perfect model. A "
            "gap in one is a trade-off to examine and explain, and closing it opens a gap in another.",
        ],
        charts=charts,
        opening_tables=[rate_table, gap_table],
        notes=[
            "Results are known only for loans that were made, so error rates describe those borrowers, "
            "not all applicants. Base rates, predictive value and calibration describe repayment, not how applicants "
            "were treated, so no gap in them is called adverse."
        ],
    )


def _get_group_rates(report: Report, outcome: Row) -> dict[str, float | None]:
    """The overall rates under the leading estimator, by group label."""
    rows = select_overall_rows(
        report.tables["rates"], outcome=outcome["outcome"], estimator=get_headline_estimator(report)
    )
    return {GROUP_LABELS[row["applicant_group"]]: row["rate"] for row in rows}


def _build_calibration_chart(report: Report, bands: Sequence[Row]) -> LineChart:
    band_numbers = [int(band["outcome"].rsplit("_", 1)[1]) for band in bands]
    band_rates = [_get_group_rates(report, band) for band in bands]
    return LineChart(
        title="Calibration: repaid, by score band",
        description="Repayment by score band",
        axis_label="score band, lowest first",
        series={label: (band_numbers, [rates[label] for rates in band_rates]) for label in band_rates[0]},
    )


def _format_audit_gap(finding: Finding) -> str:
    """Only approval rates get a status: repayment is not treatment of applicants."""
    row, gap = finding.headline, format_gap_cell(finding.headline, finding.outcome)
    return f"{gap}, {format_status(row)}" if row["adverse_direction"] and row["gap"] is not None else gap
