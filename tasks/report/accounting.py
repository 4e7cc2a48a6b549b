"""The tables `accounting`, which counts every input row under exactly one status, `proxy_basis` and `undecided`."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from proxygap.tasks.domain.proxy_method import ProxyBases, ProxyMethod, has_any_proxy
from proxygap.tasks.domain.roles import DECISION_ROLES
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.domain.statuses import DECIDED, ApplicationStatus, StatusCounts
from proxygap.tasks.report.manifest import Manifest
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.validation.rows import NO_PROXY_INPUTS

STATUS_DESCRIPTIONS = {
    "decided_block_group": "approved or denied, and matched to a block group",
    "decided_tract": "approved or denied, and matched to a census tract",
    "decided_zip": "approved or denied, and matched by ZIP code",
    "decided_county": "approved or denied, and matched by county for lack of a usable census tract",
    "decided_state": "approved or denied, with a proxy from the name and the state",
    "decided_name_only": "approved or denied, with a proxy from the name alone",
    "decided_supplied": "approved or denied, with the probabilities that came in the file",
    "decided_no_place": "approved or denied, with no usable location and so no proxy",
    "decided_no_proxy": "approved or denied, with no proxy",
    "withdrawn": "withdrawn by the applicant",
    "closed_incomplete": "closed as incomplete",
    "purchased": "purchased from another lender",
    "preapproval_denied": "preapproval request denied",
    "preapproval_approved": "preapproval request approved but not accepted",
    "no_decision": "with no decision recorded",
    "non_natural_person": "from a company or trust, and so in no comparison",
    "filtered_out": "left out by --where or only_year",
    "malformed": "malformed: not as many fields as the header",
}
# For the terminal, where they follow the full description of the first decided status.
SHORT_DECIDED_LABELS = {
    "decided_block_group": "by block group",
    "decided_tract": "by tract",
    "decided_zip": "by ZIP code",
    "decided_county": "by county",
    "decided_state": "by name and state",
    "decided_name_only": "by name alone",
    "decided_supplied": "with supplied probabilities",
    "decided_no_place": "with no proxy",
    "decided_no_proxy": "with no proxy",
}
SHORT_OTHER_LABELS = {
    "withdrawn": "withdrawn",
    "closed_incomplete": "incomplete",
    "purchased": "purchased",
    "preapproval_denied": "preapproval",
    "preapproval_approved": "preapproval",
    "non_natural_person": "from a company or trust",
}


def summarize_statuses(accounting: pa.Table, manifest: Manifest) -> list[str]:
    """A sentence that counts the decided rows by geography level, and one that counts any other rows."""
    decided_counts, other_counts = Counter[str](), Counter[str]()
    for row in accounting.to_pylist():
        status, description = row["status"], describe_status(row["status"], manifest)
        if status in SHORT_DECIDED_LABELS:
            decided_counts[SHORT_DECIDED_LABELS[status] if decided_counts else description] += row["rows"]
        else:
            other_counts[SHORT_OTHER_LABELS.get(status, description)] += row["rows"]
    total_count = decided_counts.total() + other_counts.total()
    return [
        f"{heading}: {'; '.join(f'{count:,} {label}' for label, count in counts.items())}."
        for heading, counts in ((f"{total_count:,} rows", decided_counts), ("The rest", other_counts))
        if counts
    ]


def describe_status(status: str, manifest: Manifest) -> str:
    """Every row of an input with no decision column is a loan that was made."""
    has_decisions = any(role in source.columns for source in manifest.sources for role in DECISION_ROLES)
    description = STATUS_DESCRIPTIONS[status]
    return description if has_decisions else description.replace("approved or denied", "taken as originated")


def build_accounting_tables(
    bases: ProxyBases, sources: Sequence[SourceProfile], counts: StatusCounts, proxy: ProxyMethod
) -> dict[str, pa.Table]:
    """Return both tables by name. Raises `InputError` if `proxy` needs inputs that no decided application has."""
    status_counts = Counter(
        {status.name: counts.persons[status] for status in ApplicationStatus if status not in DECIDED}
    )
    status_counts["non_natural_person"] = counts.non_natural_persons.total()
    for (level, names_used), count in bases.items():
        status_counts[_get_decided_status(level, names_used, proxy)] += count
    if proxy is not ProxyMethod.none:
        NO_PROXY_INPUTS.evaluate(
            decided_count=bases.total(), has_proxy=has_any_proxy(bases), proxy=str(proxy)
        )
    status_counts["filtered_out"] = sum(source.filtered_out_count for source in sources)
    status_counts["malformed"] = sum(source.malformed_count for source in sources)
    return {
        "accounting": build_table(
            "accounting",
            [
                {"status": status, "rows": status_counts[status]}
                for status in STATUS_DESCRIPTIONS
                if status_counts[status]
            ],
        ),
        "proxy_basis": build_table(
            "proxy_basis",
            [
                {"place_level": level, "names_used": names, "rows": count}
                for (level, names), count in sorted(bases.items())
            ],
        ),
    }


def build_undecided_table(counts: StatusCounts, groups: Sequence[str]) -> pa.Table:
    """The examiner's table counts these beside each group's decisions."""
    rows = [
        {"applicant_group": group, "status": status.name, "rows": count}
        for index, group in enumerate(groups)
        for status in (ApplicationStatus.withdrawn, ApplicationStatus.closed_incomplete)
        if (count := counts.by_reported_group.get(index, Counter())[status])
    ]
    return build_table("undecided", rows)


def _get_decided_status(level: str, names_used: str, proxy: ProxyMethod) -> str:
    if level != "none":
        return f"decided_{level}"
    if names_used != "none":
        return "decided_supplied" if proxy is ProxyMethod.supplied else "decided_name_only"
    return "decided_no_place" if proxy is ProxyMethod.geography else "decided_no_proxy"
