"""Whether the inputs have the approvals and denials that a gap needs, overall and in each file and year."""

from collections import Counter, defaultdict

from proxygap.tasks.common.database import Database
from proxygap.tasks.domain.applications import Applications
from proxygap.tasks.domain.groups import NON_NATURAL_PERSON
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.statuses import APPROVED, ApplicationStatus, Extract, StatusCounts
from proxygap.tasks.validation import decision_coverage as rules


def count_statuses(applications: Applications) -> StatusCounts:
    """Count the applications by status, for persons and non-natural persons separately."""
    persons, non_natural_persons = Counter[int](), Counter[int]()
    by_extract: dict[Extract, Counter[int]] = defaultdict(Counter)
    by_reported_group: dict[int, Counter[int]] = defaultdict(Counter)
    for row in applications.database.run_query("ingestion/count_statuses").to_pylist():
        by_reported_group[row["reported"]][row["status"]] += row["n"]
        if row["reported"] == NON_NATURAL_PERSON:
            non_natural_persons[row["status"]] += row["n"]
        else:
            persons[row["status"]] += row["n"]
            by_extract[Extract(row["source"], row["year"])][row["status"]] += row["n"]
    return StatusCounts(
        persons=persons,
        non_natural_persons=non_natural_persons,
        by_extract=by_extract,
        by_reported_group=by_reported_group,
    )


def _count_approvals(counts: Counter[int]) -> int:
    return sum(counts[status] for status in APPROVED)


def validate_decisions(
    applications: Applications, status_counts: StatusCounts, *, must_vary: bool = True
) -> None:
    """Raise InputError if there is no decision or, with `must_vary`, no approval or no denial."""
    sources, counts = applications.sources, status_counts.persons + status_counts.non_natural_persons
    approved_count, denied_count = _count_approvals(counts), counts[ApplicationStatus.denied]
    row_count = sum(source.row_count for source in sources)
    is_filtered = any(source.filtered_out_count for source in sources)
    rules.NO_ROWS.evaluate(name=sources[0].name, row_count=row_count)
    rules.NO_ROWS_KEPT.evaluate(row_count=row_count, kept_count=counts.total())
    rules.NO_DECISIONS.evaluate(
        kept_count=counts.total(), decided_count=approved_count + denied_count, is_filtered=is_filtered
    )
    if must_vary:
        rules.CONSTANT_DECISION.evaluate(
            approved_count=approved_count,
            denied_count=denied_count,
            blank_count=counts[ApplicationStatus.no_decision],
            is_filtered=is_filtered,
        )


def validate_denial_coverage(applications: Applications, counts: StatusCounts) -> list[Issue]:
    """Check each extract that has no denials, since pooling an originations-only file distorts every gap.

    A lender may store its denials separately, split a sorted export, or close loans in the year after it denies
    others. So it is an error only if no other extract can hold the denials.
    """
    extracts, denied_count = counts.by_extract, counts.persons[ApplicationStatus.denied]
    without_denials = sorted(
        extract for extract in extracts if not extracts[extract][ApplicationStatus.denied]
    )
    if not (without_denials and denied_count):
        return []
    states = _list_states_by_extract(applications.database)
    denial_rate = denied_count / (denied_count + _count_approvals(counts.persons))

    def is_related(first: Extract, second: Extract) -> bool:
        is_same_year = first.year == second.year or not (first.year and second.year)
        is_same_area = not (first in states and second in states and states[first].isdisjoint(states[second]))
        return first.source == second.source or (is_same_year and is_same_area)

    issues = []
    for extract in without_denials:
        description = {
            "name": applications.sources[extract.source].name,
            "approved_count": _count_approvals(extracts[extract]),
            "period": f" of {extract.year}" if extract.year else "",
        }
        related = [
            statuses
            for other, statuses in extracts.items()
            if statuses[ApplicationStatus.denied] and is_related(extract, other)
        ]
        rules.EXTRACT_WITHOUT_DENIALS.evaluate(
            extract=description, denial_rate=denial_rate, related_count=len(related)
        )
        issues += rules.DENIALS_POSSIBLY_MISSING.evaluate(
            extract=description,
            denial_rate=denial_rate,
            has_denials_file=not all(statuses[ApplicationStatus.originated] for statuses in related),
        )
    return issues


def _list_states_by_extract(database: Database) -> dict[Extract, set[int]]:
    rows = database.run_query("ingestion/list_source_states").to_pylist()
    return {Extract(row["source"], row["year"]): set(row["states"]) for row in rows}
