"""The tables that an examiner asks for first: each group's counts, rates and ratios, before any controls."""

from collections import Counter
from collections.abc import Iterator

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import get_headline_estimator
from proxygap.tasks.report.section_figures import (
    format_rate,
    make_count_cell,
    make_numeric_cell,
    make_p_value_cell,
    make_percent_cell,
)
from proxygap.tasks.report.sections import TextTable
from proxygap.tasks.report.selection import select_overall_rows

RATIO_HEADER = ("Denial rate", "Denial ratio", "Adverse impact ratio", "Denial odds ratio", "p-value")
POPULATION_NOUNS = {"originated": "Loans", "denied": "Denials"}


def tabulate_decisions(report: Report, outcome: Row) -> Iterator[TextTable]:
    """By reported group where there is one, and by the proxy if the findings rest on it."""
    undecided_counts: Counter[str] = Counter()
    for row in report.tables["undecided"].to_pylist() if "undecided" in report.tables else ():
        undecided_counts[row["applicant_group"]] += row["rows"]
    for caption, rates, gaps in _iterate_estimates(report, outcome):
        is_reported = rates[0]["estimator"] == "reported"
        reference_rate = next(row["rate"] for row in rates if row["applicant_group"] not in gaps)
        rows = []
        for row in rates:
            group, decided, approved = row["applicant_group"], row["applications"], row["yes_count"]
            counts = [decided]
            if is_reported:
                counts += [approved, None if approved is None else decided - approved]
                counts.append(undecided_counts[group] if "undecided" in report.tables else None)
            if row["rate"] is None:  # the counts would give away a suppressed rate
                counts[1:] = [None] * len(counts[1:])
            ratios = _list_ratio_cells(row["rate"], reference_rate, gaps.get(group))
            rows.append([_format_group(group, gaps), *map(make_count_cell, counts), *ratios])
        count_header = ["Decided", "Approved", "Denied", "Withdrawn or incomplete"]
        header = ["Group", *(count_header if is_reported else ["Decided, expected"]), *RATIO_HEADER]
        yield TextTable(header=header, rows=rows, caption=caption)


def tabulate_means(report: Report, outcome: Row) -> Iterator[TextTable]:
    noun = POPULATION_NOUNS.get(outcome["population"], "Applications")
    for caption, rates, gaps in _iterate_estimates(report, outcome):
        yield TextTable(
            header=["Group", noun, "Rate" if outcome["is_binary"] else "Mean", "p-value"],
            rows=[
                [
                    _format_group(row["applicant_group"], gaps),
                    make_count_cell(row["applications"]),
                    format_rate(row["rate"], outcome),
                    make_p_value_cell(gaps.get(row["applicant_group"], {}).get("p_value")),
                ]
                for row in rates
            ],
            caption=caption,
        )


def _iterate_estimates(report: Report, outcome: Row) -> Iterator[tuple[str, list[Row], dict[str, Row]]]:
    """A caption, each group's rate, and by group its gap: under `reported`, and under any other leading estimator."""
    attribute = report.manifest.attribute
    for estimator in dict.fromkeys(["reported", get_headline_estimator(report)]):
        rates, gaps = (
            select_overall_rows(report.tables[name], outcome=outcome["outcome"], estimator=estimator)
            for name in ("rates", "disparities")
        )
        caption = (
            f"By reported {attribute}"
            if estimator == "reported"
            else f"By {attribute}, as estimated ({estimator})"
        )
        if rates:
            yield caption, list(rates), {row["applicant_group"]: row for row in gaps}


def _format_group(group: str, gaps: dict[str, Row]) -> str:
    return GROUP_LABELS[group] + ("" if group in gaps else " (control group)")


def _list_ratio_cells(rate: float | None, reference_rate: float | None, gap: Row | None) -> list[str]:
    """The cells of `RATIO_HEADER`. `rate` is of approval."""
    denial_rate = None if rate is None else 1 - rate
    if gap is None or gap["gap"] is None:
        return [make_percent_cell(denial_rate), *["-"] * (len(RATIO_HEADER) - 1)]
    denial_ratio = None
    if denial_rate is not None and reference_rate is not None and reference_rate < 1:
        denial_ratio = denial_rate / (1 - reference_rate)
    ratios = (denial_ratio, gap["approval_ratio"], gap["denial_odds_ratio"])
    return [
        make_percent_cell(denial_rate),
        *(make_numeric_cell(ratio, "z.2f", "0.00") for ratio in ratios),
        make_p_value_cell(gap["p_value"]),
    ]
