"""The page's sections that compare the estimators on the main outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from proxygap.tasks.domain.groups import GROUP_LABELS, MEMBER_LABELS
from proxygap.tasks.estimators.registry import ESTIMATORS
from proxygap.tasks.report.amounts import Row, append_unit, describe_gap_unit, format_gap
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import (
    Finding,
    get_displayed_threshold,
    list_compared_outcomes,
    list_findings,
)
from proxygap.tasks.report.labels import capitalize_first, format_estimator_name, join_words
from proxygap.tasks.report.section_figures import (
    SUPPRESSED_LABEL,
    SuppressedCell,
    build_interval,
    convert_to_axis_units,
    format_count,
    format_gap_cell,
    format_percent,
    format_rate,
    get_gap_axis_label,
    wrap_group_label,
)
from proxygap.tasks.report.sections import (
    Chart,
    Interval,
    IntervalChart,
    LineChart,
    Section,
    SequenceChart,
    TextTable,
    compute_axis_limits,
)
from proxygap.tasks.report.selection import filter_rows, select_overall_rows

EXPLANATIONS = (
    "A proxy gives each applicant a probability of belonging to each group. The three standard estimators use the same "
    "probabilities and the same decisions, and differ only in how they treat that uncertainty.",
    "Maximum a posteriori (MAP) assigns each applicant to the most probable group. It misclassifies members of a group "
    "who live among other groups, so it largely compares neighborhoods, and it can err in either direction.",
    "The thresholded estimator keeps only the applicants whose probability is high. They come from the most segregated "
    "neighborhoods, which also differ in income and credit, so it tends to overstate a gap.",
    "The weighted estimator counts each applicant toward every group, in proportion to the probabilities. That blends "
    "the groups' outcomes, so it tends to understate a gap that falls on the group's members.",
    "The ranges of these three allow for sampling error only, so they can be narrow and wrong. Where they agree on the "
    "direction of a gap, that does not confirm its size. The calibrated estimator corrects the weighted one, and its "
    "range also allows for the proxy's bias.",
)


def build_estimator_section(report: Report) -> Iterator[Section]:
    """Each group's gap under every estimator. A study without a proxy has no such section."""
    findings = _list_main_findings(report)
    if not findings[0].standard_estimates:
        return
    outcome = findings[0].outcome
    rows = _select_displayed_rows(report, "disparities", outcome)
    charts = [
        _build_estimator_chart(
            finding, _select_group_rows(rows, finding), _get_benchmark_gap(report, finding)
        )
        for finding in findings
        if finding.headline["gap"] is not None
    ]
    rows_by_estimator = zip(*(_select_group_rows(rows, finding) for finding in findings), strict=True)
    table_rows = [
        [
            capitalize_first(format_estimator_name(estimator_rows[0])),
            *(format_gap_cell(row, outcome) for row in estimator_rows),
        ]
        for estimator_rows in rows_by_estimator
    ]
    note = (
        "In the charts, each dot is a gap and each line its range, and the estimator of the findings is blue."
    )
    if true_gaps := _get_true_gaps(report, outcome):
        cells = [
            format_gap(true_gaps.get(finding.headline["applicant_group"]), outcome) for finding in findings
        ]
        table_rows.insert(0, ["Known truth, from the simulation", *cells])
        note += " The dashed line is the known truth."
    elif findings[0].reported:
        note += " The dashed line is the gap among applicants who reported their group."
    table = TextTable(
        header=["Estimator", *(finding.label for finding in findings)],
        rows=table_rows,
        caption=f"{outcome['label']}: the gap (range) {describe_gap_unit(outcome)}",
    )
    if report.manifest.has_earlier_methods:
        note += (
            f" proxygap {report.manifest.product_version} wrote this report, with an earlier model behind "
            "calibrated and combined. Run the study again for the current model and its sensitivity charts."
        )
    yield Section(
        key="estimators",
        title="MAP, thresholded and weighted estimates, and why they differ",
        opening_tables=[table],
        paragraphs=[*filter(None, [_describe_spread(findings)]), *EXPLANATIONS],
        charts=charts,
        notes=[note, "Each group has its own scale. Bounds are too wide to draw."],
    )


def _describe_spread(findings: Sequence[Finding]) -> str:
    """The three estimates for the group with the largest gap that has them all."""
    complete_findings = [
        finding for finding in findings if all(row["gap"] is not None for row in finding.standard_estimates)
    ]
    if not complete_findings:
        return ""
    finding = max(complete_findings, key=lambda finding: abs(finding.standard_estimates[0]["gap"]))
    gaps = [
        f"{append_unit(format_gap(row['gap'], finding.outcome), finding.outcome)} by {format_estimator_name(row)}"
        for row in finding.standard_estimates
    ]
    members = MEMBER_LABELS[finding.headline["applicant_group"]]
    return f"On the same applications, the gap for {members} is {join_words(gaps)}."


def _build_estimator_chart(
    finding: Finding, group_rows: Sequence[Row], benchmark_gap: float | None
) -> IntervalChart:
    intervals = [
        build_interval(
            format_estimator_name(row),
            row,
            finding.outcome,
            is_highlighted=row["estimator"] == finding.headline["estimator"],
        )
        for row in group_rows
        if ESTIMATORS[row["estimator"]].has_point_estimate
    ]
    return IntervalChart(
        title=finding.label,
        description=f"The gap for {finding.label} applicants under each estimator",
        axis_label=get_gap_axis_label(finding.outcome),
        intervals=intervals,
        reported_value=benchmark_gap,
    )


def build_rate_section(report: Report) -> Iterator[Section]:
    """Each group's rate, as inferred from the proxy and as reported. A study without a proxy has no such section."""
    first_finding = _list_main_findings(report)[0]
    if not first_finding.standard_estimates:
        return
    outcome = first_finding.outcome
    rows = [
        row
        for row in _select_displayed_rows(report, "rates", outcome)
        if ESTIMATORS[row["estimator"]].has_point_estimate and ESTIMATORS[row["estimator"]].has_bounded_rates
    ]
    groups = list(dict.fromkeys(row["applicant_group"] for row in rows))
    rates = {(row["estimator"], row["applicant_group"]): row for row in rows}
    estimator_labels = {row["estimator"]: format_estimator_name(row) for row in rows}
    has_reported_and_proxy = "reported" in estimator_labels and "calibrated" in estimator_labels
    quantity = "approval rates" if outcome["kind"] == "approval" else "means"

    def build_rate_interval(estimator: str, group: str) -> Interval:
        label, row = wrap_group_label(GROUP_LABELS[group]), rates[estimator, group]
        interval = build_interval(label, row, outcome, is_highlighted=estimator != "weighted", column="rate")
        reported_rate = rates["reported", group]["rate"] if has_reported_and_proxy else None
        return replace(interval, reported_value=convert_to_axis_units(reported_rate, outcome, "rate"))

    intervals_by_estimator = {
        estimator: [build_rate_interval(estimator, group) for group in groups]
        for estimator in ("calibrated", "weighted")
    }
    all_intervals = [interval for intervals in intervals_by_estimator.values() for interval in intervals]
    charts = [
        IntervalChart(
            title=estimator,
            description=f"The {quantity} under {estimator}",
            axis_label="%" if outcome["is_binary"] else "mean",
            intervals=intervals,
            limits=compute_axis_limits(all_intervals, includes_zero=False),
            shows_zero=False,
        )
        for estimator, intervals in intervals_by_estimator.items()
    ]
    table = TextTable(
        header=["Group", *estimator_labels.values()],
        rows=[
            [
                GROUP_LABELS[group],
                *(_format_rate_cell(rates[name, group], outcome) for name in estimator_labels),
            ]
            for group in groups
        ],
    )
    title, paragraphs = f"Inferred {quantity}", []
    if has_reported_and_proxy:
        title = f"Actual against inferred {quantity}"
        paragraphs.append(
            "Dots are inferred from the proxy alone. Diamonds are the actual figures, among applicants "
            "who reported their group."
        )
    yield Section(
        key="rates",
        title=title,
        paragraphs=paragraphs,
        charts=charts,
        tables=[table],
        notes=["In brackets are the applications behind each figure: an expected count, for probabilities."],
    )


def _format_rate_cell(row: Row, outcome: Row) -> str:
    return f"{format_rate(row['rate'], outcome)} ({format_count(row['applications'])})"


def build_threshold_section(report: Report) -> Iterator[Section]:
    """Each group's gap, and the share of applications retained, at each threshold."""
    findings = _list_main_findings(report)
    outcome = findings[0].outcome
    gap_rows = select_overall_rows(
        report.tables["disparities"], outcome=outcome["outcome"], estimator="threshold"
    )
    retention_rows = select_overall_rows(report.tables["retention"], outcome=outcome["outcome"])
    total_retention = [row for row in retention_rows if row["applicant_group"] == "all"]
    thresholds = [row["threshold"] for row in total_retention]
    series = {"All": (thresholds, [row["share_kept"] for row in total_retention])}
    columns = {
        "Threshold": [f"{threshold:g}" for threshold in thresholds],
        "All kept": [format_percent(row["share_kept"], "-") for row in total_retention],
    }
    charts: list[Chart] = []
    for finding in findings:
        group_rows = _select_group_rows(gap_rows, finding)
        if all(row["gap"] is None for row in group_rows):
            continue
        retained_shares = [row["share_kept"] for row in _select_group_rows(retention_rows, finding)]
        series[finding.label] = (thresholds, retained_shares)
        columns[f"{finding.label}: gap (kept)"] = [
            _format_threshold_cell(row["gap"], share, outcome)
            for row, share in zip(group_rows, retained_shares, strict=True)
        ]
        charts.append(
            SequenceChart(
                title=f"{finding.label}: {get_gap_axis_label(outcome)}",
                description=f"The gap for {finding.label} applicants by threshold",
                axis_label="threshold",
                intervals=[build_interval("", row, outcome) for row in group_rows],
                positions=thresholds,
                reported_value=_get_benchmark_gap(report, finding),
            )
        )
    if not charts:
        return
    retention_chart = LineChart(
        title="Sample kept",
        description="The share of applications kept by threshold",
        axis_label="threshold",
        series=series,
    )
    yield Section(
        key="thresholds",
        title="The thresholded estimate, as the threshold rises",
        paragraphs=[
            "A higher threshold keeps fewer applicants, and those kept are less and less typical of "
            "their group. A gap that moves with the threshold says as much about the method as about the "
            "lender."
        ],
        charts=[*charts, retention_chart],
        tables=[
            TextTable(
                header=list(columns),
                rows=list(zip(*columns.values(), strict=True)),
                caption=f"The gap {describe_gap_unit(outcome)}, and the share of applications kept",
            )
        ],
    )


def _format_threshold_cell(gap: float | None, retained_share: float | None, outcome: Row) -> str:
    share_text = f"({format_percent(retained_share, '-')})"
    if gap is None:
        return SuppressedCell(f"{SUPPRESSED_LABEL} {share_text}")
    return f"{format_gap(gap, outcome)} {share_text}"


def tabulate_estimator_assumptions(report: Report) -> Iterator[TextTable]:
    """The description and assumption of each estimator that the report uses, with the ground truth first."""
    used_names = {row["estimator"] for row in select_overall_rows(report.tables["disparities"])}
    estimators = sorted(
        ESTIMATORS.values(), key=lambda estimator: (not estimator.is_ground_truth, estimator.display_order)
    )
    yield TextTable(
        header=["Estimator", "What it is", "What it assumes"],
        rows=[
            [estimator.name, estimator.description, estimator.assumption]
            for estimator in estimators
            if estimator.name in used_names
        ],
        label_column_count=3,
    )


def _list_main_findings(report: Report) -> list[Finding]:
    return list_findings(report, list_compared_outcomes(report)[0])


def _get_true_gaps(report: Report, outcome: Row) -> dict[str, float]:
    """By group. Only a report of simulated applicants can have them."""
    if "true_gaps" not in report.tables:
        return {}
    rows = filter_rows(report.tables["true_gaps"], outcome=outcome["outcome"]).to_pylist()
    return {row["applicant_group"]: row["gap"] for row in rows}


def _get_benchmark_gap(report: Report, finding: Finding) -> float | None:
    """The true gap if it is known, and otherwise the reported one, in axis units."""
    reported_gap = finding.reported["gap"] if finding.reported else None
    gap = _get_true_gaps(report, finding.outcome).get(finding.headline["applicant_group"], reported_gap)
    return convert_to_axis_units(gap, finding.outcome)


def _select_displayed_rows(report: Report, table_name: str, outcome: Row) -> list[Row]:
    """The overall rows of `outcome` in display order, with one threshold for the estimator `threshold`."""
    rows = select_overall_rows(report.tables[table_name], outcome=outcome["outcome"])
    displayed_rows = [row for row in rows if row["threshold"] in (None, get_displayed_threshold(report))]
    return sorted(displayed_rows, key=lambda row: ESTIMATORS[row["estimator"]].display_order)


def _select_group_rows(rows: Sequence[Row], finding: Finding) -> list[Row]:
    return [row for row in rows if row["applicant_group"] == finding.headline["applicant_group"]]
