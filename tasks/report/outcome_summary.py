"""An outcome's row of the findings matrix, and its key finding with the next step."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.report.amounts import Row, append_unit, format_gap, format_signed_gap
from proxygap.tasks.report.codes import CATEGORY_KINDS, Area, FindingStatus, Reason
from proxygap.tasks.report.commands import format_adjusted_command, format_review_command
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import (
    Finding,
    get_deciding_estimate,
    get_outcome_area,
    list_findings,
    list_headline_outcomes,
    pair_outcomes,
)
from proxygap.tasks.report.labels import format_segment, join_words, pluralize_noun
from proxygap.tasks.report.ranking import rank_segments
from proxygap.tasks.report.sentences import (
    describe_controls,
    describe_counts,
    describe_estimator_agreement,
    describe_finding,
    describe_robustness,
    format_status,
)
from proxygap.tasks.report.summary_items import KeyFinding, MatrixCell, MatrixRow, Priority, SummaryItem


def list_outcome_items(report: Report) -> Iterator[SummaryItem]:
    """For each outcome that has an adverse direction, its adjusted form if it has one. Approval also shows raw."""
    for raw, adjusted in pair_outcomes(list_headline_outcomes(report)):
        raw_findings = list_findings(report, raw)
        if raw_findings[0].headline["adverse_direction"] is None:
            continue
        findings = list_findings(report, adjusted) if adjusted else raw_findings
        yield _build_matrix_row(findings)
        if adjusted and raw["kind"] == "approval":
            yield replace(_build_matrix_row(raw_findings), label=f"{raw['label']}, raw")
        if _list_adverse(findings):
            yield _describe_adverse_outcome(report, findings)
        elif _list_adverse(raw_findings):
            yield _describe_explained_outcome(report, raw_findings, findings)
        else:
            yield _describe_unproven_outcome(report, findings)
    yield from _list_segment_findings(report)


def make_matrix_cell(row: Row, outcome: Row, remark: str = "") -> MatrixCell:
    """For a row of the findings table."""
    gap = get_deciding_estimate(row)["gap"]
    figure = "" if gap is None else format_signed_gap(gap, outcome) + remark
    return MatrixCell(status=FindingStatus(row["status"]), status_text=format_status(row), figure=figure)


def _build_matrix_row(findings: Sequence[Finding]) -> MatrixRow:
    outcome, cells = findings[0].outcome, {}
    for finding in findings:
        ratio = _get_impact_ratio(finding)
        remark = "" if ratio is None else f", AIR\N{NO-BREAK SPACE}{ratio:.2f}"
        cells[finding.headline["applicant_group"]] = make_matrix_cell(finding.headline, outcome, remark)
    return MatrixRow(area=get_outcome_area(outcome), label=outcome["label"], cells=cells)


def _get_impact_ratio(finding: Finding) -> float | None:
    """The adverse impact ratio of a raw rate in which a yes favors the applicant."""
    return finding.headline["approval_ratio"] if finding.outcome["higher_is_better"] else None


def _list_adverse(findings: Sequence[Finding]) -> list[Finding]:
    """The most material first: by the end of the range that is nearer to zero."""

    def get_least_gap(finding: Finding) -> float:
        row = get_deciding_estimate(finding.headline)
        return float(min(abs(row["gap_low"]), abs(row["gap_high"])))

    adverse_findings = [finding for finding in findings if finding.status is FindingStatus.adverse]
    return sorted(adverse_findings, key=get_least_gap, reverse=True)


def _describe_leading_gap(findings: Sequence[Finding]) -> str:
    """The most material adverse gap, and then the other adverse groups."""
    leading, *others = _list_adverse(findings)
    outcome, sentences = leading.outcome, [describe_finding(leading.headline, leading.outcome)]
    if (ratio := _get_impact_ratio(leading)) is not None:
        sentences.append(f"The adverse impact ratio is {ratio:.2f}.")
    if others:
        gaps = [
            f"{finding.label} ({format_gap(get_deciding_estimate(finding.headline)['gap'], outcome)})"
            for finding in others
        ]
        sentences.append(f"Also adverse: {join_words(gaps)}.")
    return " ".join(sentences)


def _describe_adverse_outcome(report: Report, findings: Sequence[Finding]) -> KeyFinding:
    leading = _list_adverse(findings)[0]
    row, outcome = leading.headline, leading.outcome
    details = [describe_counts(row)]
    if outcome["adjusts"]:
        details = [f"Adjusted for {describe_controls(outcome)}."]
        if leading.raw and leading.raw["gap"] is not None:
            details.append(f"The raw gap is {append_unit(format_gap(leading.raw['gap'], outcome), outcome)}.")
    if row["estimator"] != "reported":
        details.append(describe_estimator_agreement(leading))
    elif row["reason"] == Reason.leading_only:  # `combined` does not confirm it
        details.append(describe_robustness(leading))
    is_adjusted_gap = outcome["adjusts"] and outcome["kind"] not in CATEGORY_KINDS
    next_step, command = choose_next_step(report, outcome)
    return KeyFinding(
        area=get_outcome_area(outcome),
        status=FindingStatus.adverse,
        statement=_describe_leading_gap(findings),
        detail=" ".join(details),
        next_step=next_step,
        command=command,
        priority=Priority.adjusted_gap if is_adjusted_gap else Priority.other_gap,
        size=abs(row["standardized_gap"] or 0) * row["applications"],
    )


def choose_next_step(report: Report, outcome: Row, segment: Row | None = None) -> tuple[str, str]:
    """What to do about an adverse gap in `outcome`, and the command that does it, if there is one."""
    manifest, area = report.manifest, get_outcome_area(outcome)
    if area is Area.models and len(manifest.settings.model_scores) > 1:
        return (
            "Compare it with the challengers' results, and record the reason for the model that is chosen.",
            "",
        )
    if area is Area.models:
        return (
            "Search for a less discriminatory model, and compare it by giving --model-score once for each score.",
            "",
        )
    if not manifest.settings.controls:
        return _attach_command(
            "This gap ignores credit quality. Adjust it for the factors of the credit policy",
            format_adjusted_command(manifest),
            fallback="The input needs a column for each factor, named with --control.",
        )
    if manifest.settings.weight:
        return (
            "Review a sample of the loan files. proxygap review lists them, from a file with a row per application.",
            "",
        )
    if outcome["kind"] == "approval":
        command = format_review_command(manifest, None, segment)
        return _attach_command("Review matched pairs of denied and approved files", command)
    if area is Area.pricing and not outcome["is_binary"]:
        command = format_review_command(manifest, outcome["adjusts"] or outcome["outcome"], segment)
        return _attach_command(
            "Review the loans priced furthest above comparable ones, and the reason for each", command
        )
    return "Sample these files, and check that comparable applicants had the same options and assistance.", ""


def _attach_command(
    step: str, command: str, fallback: str = "proxygap review lists them."
) -> tuple[str, str]:
    """`step` as a sentence that introduces `command`. If `command` is empty, the sentence `fallback` follows."""
    return f"{step}:" if command else f"{step}. {fallback}", command


def _describe_explained_outcome(
    report: Report, raw_findings: Sequence[Finding], adjusted_findings: Sequence[Finding]
) -> KeyFinding:
    """For an outcome that is adverse before controls and not after them."""
    adjusted = adjusted_findings[raw_findings.index(_list_adverse(raw_findings)[0])]
    next_step, command = "Confirm that each control is a legitimate factor that the credit policy uses.", ""
    if adjusted.status is not FindingStatus.within_tolerance:
        next_step, command = choose_next_step(report, adjusted.outcome)
    description = describe_finding(adjusted.headline, adjusted.outcome)
    return KeyFinding(
        area=get_outcome_area(adjusted.outcome),
        status=adjusted.status,
        status_text=f"{format_status(adjusted.headline)} once adjusted",
        statement=f"{adjusted.outcome['label']}: {description}",
        detail=f"Before controls: {_describe_leading_gap(raw_findings)}",
        next_step=next_step,
        command=command,
        priority=Priority.lead,
    )


def _describe_unproven_outcome(report: Report, findings: Sequence[Finding]) -> KeyFinding:
    """For an outcome with no adverse gap, the least reassuring result of the largest group."""
    order = [FindingStatus.inconclusive, FindingStatus.within_tolerance, FindingStatus.favorable]
    leading = min(
        findings,
        key=lambda finding: (
            order.index(finding.status) if finding.status in order else len(order),
            -(finding.headline["applications"] or 0),
        ),
    )
    if leading.status in order[1:]:
        next_step = "Keep this report, and repeat the analysis next period."
    elif leading.headline["estimator"] == "reported" or leading.status is FindingStatus.insufficient_data:
        next_step = (
            "Pool more periods, or review the files one by one: this sample cannot settle the question."
        )
    elif report.manifest.proxy is not ProxyMethod.geography:
        next_step = "Pool more periods, or collect self-reported groups, to narrow the range."
    else:
        next_step = (
            "Add applicants' names or self-reported groups, or pool more periods, to narrow the range."
        )
    return KeyFinding(
        area=get_outcome_area(leading.outcome),
        status=leading.status,
        statement=f"{leading.outcome['label']}: {describe_finding(leading.headline, leading.outcome)}",
        detail=describe_estimator_agreement(leading) if leading.headline["estimator"] != "reported" else "",
        next_step=next_step,
        priority=Priority.none,
    )


def _list_segment_findings(report: Report) -> Iterator[KeyFinding]:
    """For each outcome, after controls if it has any, the segment with the most material adverse gap."""
    rankings = {ranking.outcome["outcome"]: ranking for ranking in rank_segments(report, 1)}
    for raw, adjusted in pair_outcomes([ranking.outcome for ranking in rankings.values()]):
        ranking = rankings[(adjusted or raw)["outcome"]]
        if not ranking.adverse_count:
            continue
        row, outcome = ranking.top_findings[0], ranking.outcome
        next_step, command = choose_next_step(report, outcome, row)
        yield KeyFinding(
            area=get_outcome_area(outcome),
            status=FindingStatus.adverse,
            status_text="adverse in segments",
            statement=f"{format_segment(row, report.manifest)}: {describe_finding(row, outcome)}",
            detail=f"{ranking.adverse_count:,} of {pluralize_noun(ranking.tested_count, 'gap')} in segments "
            f"{'is' if ranking.adverse_count == 1 else 'are'} adverse, and this one ranks first.",
            next_step=next_step,
            command=command,
            priority=Priority.subset,
        )
