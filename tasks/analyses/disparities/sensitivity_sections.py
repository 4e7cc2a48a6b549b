"""The page's sections on how a gap depends on the person's share of the effect, and on unreported applicants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from proxygap.tasks.analyses.disparities.sensitivity import Parameter
from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.report.amounts import (
    Row,
    append_unit,
    convert_gap,
    format_size,
    get_display_unit,
    get_gap_sign,
    is_impossible,
)
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import get_headline_estimator, list_headline_outcomes
from proxygap.tasks.report.labels import join_words
from proxygap.tasks.report.section_figures import (
    build_interval,
    convert_to_axis_units,
    format_gap_cell,
    get_gap_axis_label,
    label_with_unit,
)
from proxygap.tasks.report.sections import BandChart, Section, TextTable
from proxygap.tasks.report.selection import filter_rows, select_overall_rows
from proxygap.tasks.report.sentences import INTERVAL_ASSUMPTIONS, format_prediction_interval

GAP_HEADER = ("Outcome", "Group", "Gap (sensitivity range)", "95% prediction interval")


@dataclass(frozen=True, kw_only=True)
class Curve:
    """One group's overall gap in one outcome, at each value of one parameter."""

    outcome: Row  # of the outcomes table
    estimate: Row  # of the disparities table
    points: Sequence[Row]  # of the sensitivity table, in ascending order of `value`

    @property
    def label(self) -> str:
        return GROUP_LABELS[self.estimate["applicant_group"]]


def build_person_share_section(report: Report) -> Iterator[Section]:
    """The gap by the person's share, under `combined` if it leads and otherwise under `calibrated`."""
    headline_estimator = get_headline_estimator(report)
    estimator = "combined" if headline_estimator == "combined" else "calibrated"
    if not (curves := _list_curves(report, estimator, Parameter.person_share)):
        return
    introduction = (
        "Geography cannot tell whether a gap comes from the area, and so falls on all its residents, or from "
        f"the person, and so falls on the group's members alone. Each chart shows the {estimator} gap in "
        f"the {curves[0].outcome['phrase']} as the person's share goes from 0 to 100%, with its sampling error."
    )
    if headline_estimator == "reported":
        introduction += " It uses the proxy alone, and the findings do not rest on it."
    charts = [
        BandChart(
            title=f"{curve.label}: {get_gap_axis_label(curve.outcome)}",
            description=f"The gap for {curve.label} applicants by the person's share of the effect",
            axis_label="the person's share of the effect, %",
            intervals=[build_interval("", point, curve.outcome) for point in curve.points],
            positions=[100 * point["value"] for point in curve.points],
        )
        for curve in _select_charted_curves(curves)
    ]
    rows = [
        [
            *_format_gap_cells(curve),
            *(format_gap_cell(curve.points[index], curve.outcome) for index in (0, -1)),
            describe_significant_shares(curve.points),
        ]
        for curve in curves
    ]
    header = [*GAP_HEADER, "Wholly from the area", "Wholly from the person", "Excludes zero at a share of"]
    yield Section(
        key="person-share",
        title="Sensitivity to the source of the gap",
        paragraphs=[introduction, INTERVAL_ASSUMPTIONS],
        charts=charts,
        tables=[TextTable(header=header, rows=rows, label_column_count=2)],
        notes=[
            "Each group has its own scale. The sensitivity range can be narrower than the band, since it is also "
            "limited by the rates that are possible and by what geography alone establishes."
        ],
    )


def describe_significant_shares(points: Sequence[Row]) -> str:
    """The shares, in whole percent, at which the gap's interval excludes zero."""
    percents, shares = np.arange(101), [point["value"] for point in points]
    low, high = (
        np.interp(percents / 100, shares, [point[column] for point in points])
        for column in ("gap_low", "gap_high")
    )
    spans = sorted((run[0], run[-1]) for run in (percents[low > 0], percents[high < 0]) if len(run))
    return " or ".join(f"{first}% to {last}%" for first, last in spans) or "none"


def build_unreported_section(report: Report) -> Iterator[Section]:
    """The `combined` gap by how much it differs among applicants with no reported group."""
    if not (curves := _list_curves(report, "combined", Parameter.unreported_difference)):
        return
    introduction = (
        "The combined estimator takes the gap within an area from the applicants who reported their group. It "
        f"may differ among those who did not. Each chart shows the combined gap in the {curves[0].outcome['phrase']} "
        "at each such difference, with its margin of error. A dashed line is the tipping point, where the "
        "interval reaches zero."
    )
    charted_curves = _select_charted_curves(curves)
    labels_by_statement: dict[str, list[str]] = {}
    for curve in charted_curves:
        statement = describe_tipping_point(curve.estimate, curve.outcome)
        labels_by_statement.setdefault(statement, []).append(curve.label)
    rows = [[*_format_gap_cells(curve), _format_tipping_point(curve)] for curve in curves]
    yield Section(
        key="unreported",
        title="Sensitivity to applicants with no reported group",
        paragraphs=[
            introduction,
            *(f"{join_words(labels)}: {statement}" for statement, labels in labels_by_statement.items()),
        ],
        charts=[_build_unreported_chart(curve) for curve in charted_curves],
        tables=[TextTable(header=[*GAP_HEADER, "Tipping point"], rows=rows, label_column_count=2)],
        notes=["A finding that is adverse under reported stays adverse whatever combined shows."],
    )


def _build_unreported_chart(curve: Curve) -> BandChart:
    points = sorted(curve.points, key=lambda point: convert_gap(point["value"], curve.outcome))
    tipping_point = curve.estimate["tipping_point"]
    is_marked = (
        tipping_point is not None
        and abs(tipping_point) <= curve.points[-1]["value"]
        and not _is_unreachable(curve.estimate, curve.outcome)
    )
    return BandChart(
        title=f"{curve.label}: {get_gap_axis_label(curve.outcome)}",
        description=f"The gap for {curve.label} applicants by the difference among those with no reported group",
        axis_label=f"difference among the unreported, {get_display_unit(curve.outcome).symbol}".rstrip(", "),
        intervals=[build_interval("", point, curve.outcome) for point in points],
        positions=[convert_gap(point["value"], curve.outcome) for point in points],
        marked_position=convert_to_axis_units(tipping_point, curve.outcome) if is_marked else None,
    )


def describe_tipping_point(estimate: Row, outcome: Row) -> str:
    """How differently the unreported would have to fare for the interval of `estimate` to reach zero."""
    tipping_point = estimate["tipping_point"]
    if tipping_point is None and not get_gap_sign(estimate):
        return "The range already includes zero, so there is no gap to overturn."
    if _is_unreachable(estimate, outcome):
        return "No possible difference among applicants with no reported group could overturn this gap."
    statement = (
        f"The interval would reach zero if the within-area gap among applicants with no reported group were "
        f"{append_unit(format_size(tipping_point, outcome), outcome)} "
        f"{'lower' if convert_gap(tipping_point, outcome) < 0 else 'higher'} than the model fits."
    )
    if not get_gap_sign(estimate):
        statement += " The sensitivity range, which is wider, already includes zero."
    return statement


def _is_unreachable(estimate: Row, outcome: Row) -> bool:
    """Whether the gap does not depend on the unreported, or would tip only if theirs were beyond 100 points."""
    if estimate["tipping_point"] is None:
        return bool(get_gap_sign(estimate))
    return is_impossible(estimate["gap"] + estimate["tipping_point"], outcome)


def _format_tipping_point(curve: Curve) -> str:
    if _is_unreachable(curve.estimate, curve.outcome):
        return "none possible"
    tipping_point = curve.estimate["tipping_point"]
    if tipping_point is None:
        return "includes zero"
    return ("-" if convert_gap(tipping_point, curve.outcome) < 0 else "") + format_size(
        tipping_point, curve.outcome
    )


def _format_gap_cells(curve: Curve) -> list[str]:
    return [
        label_with_unit(curve.outcome),
        curve.label,
        format_gap_cell(curve.estimate, curve.outcome),
        format_prediction_interval(curve.estimate, curve.outcome),
    ]


def _list_curves(report: Report, estimator: str, parameter: Parameter) -> list[Curve]:
    """The curves that are not suppressed, by outcome and group. A report from before 0.3.0 has none."""
    if "sensitivity" not in report.tables:
        return []
    table = filter_rows(report.tables["sensitivity"], estimator=estimator, parameter=parameter)
    curves = []
    for outcome in list_headline_outcomes(report):
        name = outcome["outcome"]
        for estimate in select_overall_rows(report.tables["disparities"], outcome=name, estimator=estimator):
            points = filter_rows(table, outcome=name, applicant_group=estimate["applicant_group"]).to_pylist()
            if points and all(point["gap_low"] is not None for point in points):
                curves.append(Curve(outcome=outcome, estimate=estimate, points=points))
    return curves


def _select_charted_curves(curves: Sequence[Curve]) -> list[Curve]:
    """Those of the first outcome. The other outcomes are only tabulated."""
    return [curve for curve in curves if curve.outcome is curves[0].outcome]
