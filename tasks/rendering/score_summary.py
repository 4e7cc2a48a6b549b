"""The terminal summary of `score`. Without it, an output with no probabilities would look like a success."""

from collections.abc import Sequence

from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.proxy_method import ProxyBases, ProxyMethod
from proxygap.tasks.domain.source_profile import SourceProfile, list_unused_co_applicant_columns
from proxygap.tasks.report.manifest import SourceRecord
from proxygap.tasks.report.mapping import describe_mapping


def format_score_summary(scored: ScoredApplications, bases: ProxyBases, issue_messages: Sequence[str]) -> str:
    """Return the row count, the proxy's coverage in `bases`, the column mapping and the warnings, as lines."""
    sources = scored.applications.sources
    lines = [f"{sum(source.row_count for source in sources):,} rows. The proxy: {scored.proxy}."]
    lines += [
        f"{count:>12,}  {label}" for label, count in _count_fallbacks(bases, scored.proxy).items() if count
    ]
    lines += describe_mapping([SourceRecord.from_profile(source) for source in sources])
    return "\n".join([*lines, *issue_messages, *describe_unused_names(sources)])


def describe_unused_names(sources: Sequence[SourceProfile]) -> list[str]:
    """Return a warning if `sources` have a co-applicant's name that the proxy does not use."""
    headers = list_unused_co_applicant_columns(sources)
    if not headers:
        return []
    return [
        f"The co-applicant's name ({', '.join(map(repr, headers))}) was not used, so the probabilities are the "
        "primary applicant's. For race, add --co-applicants either. If the header is not recognised, name it as "
        "in --column co_applicant_full_name=HEADER."
    ]


def _count_fallbacks(bases: ProxyBases, proxy: ProxyMethod) -> dict[str, int]:
    """Count the rows that lack an input of `proxy`, by label. A row may be counted under two labels."""

    def count_level(geography_level: str) -> int:
        return sum(count for (level, _), count in bases.items() if level == geography_level)

    unscored_count = bases["none", "none"]
    counts = {
        "with no probabilities": unscored_count,
        "placed only by county": count_level("county"),
        "placed only by state": count_level("state"),
    }
    if proxy in (ProxyMethod.bisg, ProxyMethod.bifsg):
        unnamed_count = sum(count for (_, names_used), count in bases.items() if names_used == "none")
        counts["with a listed name but no geography"] = count_level("none") - unscored_count
        counts["with geography but no listed name"] = unnamed_count - unscored_count
    return counts
