"""Rules on whether a market supports the comparison with the lender."""

from collections.abc import Sequence
from typing import Any

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def _define_warning(
    code: str, check: Any, message: str, *, affects_findings: bool = True, **thresholds: float
) -> Rule:
    return Rule(
        code=code,
        stage=Stage.market,
        severity=Severity.warning,
        thresholds=thresholds,
        check=check,
        message=message,
        affects_findings=affects_findings,
    )


def check_malformed_market_rows(*, name: str, malformed_count: int) -> Parameters | None:
    """A file that holds the market has malformed rows."""
    return {"name": name, "malformed_count": malformed_count} if malformed_count else None


MALFORMED_MARKET_ROWS = _define_warning(
    "malformed_market_rows",
    check_malformed_market_rows,
    "{name} has {malformed_count:,} malformed rows. Their lender is unknown, so they are in no count.",
)


def check_market_filter(*, name: str, columns: Sequence[str]) -> Parameters | None:
    """A file of `--market` lacks a column that `--where` names."""
    return {"name": name, "columns": list(columns)} if columns else None


MARKET_NOT_FILTERED = _define_warning(
    "market_not_filtered",
    check_market_filter,
    "The market file {name} has no column {columns:list}, so that --where applies to the lender and not to its market.",
)


def check_market_year(*, year: int, lender_count: int, market_count: int) -> Parameters | None:
    """The market has no other lender's application in a year of the lender's."""
    return None if market_count else {"year": year, "lender_count": lender_count}


MARKET_LACKS_YEAR = _define_warning(
    "market_lacks_year",
    check_market_year,
    "The market has no other lender's applications in {year}, so the lender's {lender_count:,} in that year are not "
    "compared with peers. Add that year's public HMDA with --market FILE.",
)


def check_earlier_market(*, year: int, market_year: int) -> Parameters | None:
    """With `allow_earlier_market`, a year of the lender's is compared with an earlier year's market."""
    return {"year": year, "market_year": market_year} if market_year < year else None


EARLIER_MARKET_YEAR = _define_warning(
    "earlier_market_year",
    check_earlier_market,
    "The lender's applications in {year} are compared with the market in {market_year}, the latest available. A change "
    "in the whole market since then shows as a difference from peers.",
)


def check_undated_rows(*, undated_count: int) -> Parameters | None:
    """Applications of the lender or of its market have no year."""
    return {"undated_count": undated_count} if undated_count else None


UNDATED_MARKET_ROWS = _define_warning(
    "undated_market_rows",
    check_undated_rows,
    "{undated_count:,} applications have no year, and are left out of the market comparison. Give one with --year.",
)


def check_market_coverage(*, year: int, field: str, excluded_count: int) -> Parameters | None:
    """The lender has applications with an action, a product code or a county that `--market` lacks altogether."""
    return {"year": year, "field": field, "excluded_count": excluded_count} if excluded_count else None


MARKET_IS_SUBSET = _define_warning(
    "market_is_subset",
    check_market_coverage,
    "In {year}, {excluded_count:,} of the lender's applications have a value of {field} that the market lacks. They "
    "are left out of the market comparison, so that both sides cover the same loans.",
)


def check_complete_actions(*, year: int, side: str, statuses: Sequence[int]) -> Parameters | None:
    """The market, or the lender's own file, has no withdrawn or incomplete application."""
    if {4, 5} & set(statuses):
        return None
    return {"year": year, "side": side, "actions": ", ".join(map(str, statuses))}


PARTIAL_ACTIONS = _define_warning(
    "partial_actions",
    check_complete_actions,
    "In {year}, {side} has only action codes {actions}. The market comparison's applications therefore differ from "
    "an examiner's, which are actions 1 to 5.",
)


def check_loan_purposes(*, year: int, purposes: Sequence[int]) -> Parameters | None:
    """The market has one loan purpose, and `--where` does not ask for that."""
    return {"year": year, "purpose": purposes[0]} if len(purposes) == 1 else None


SINGLE_LOAN_PURPOSE = _define_warning(
    "single_loan_purpose",
    check_loan_purposes,
    "In {year}, the market has only loan purpose {purpose}, so peers and shares describe that purpose alone.",
)


def check_lender_in_market(*, year: int, lender: str, own_count: int) -> Parameters | None:
    """`--market` has no row with the lender's id."""
    return None if own_count else {"year": year, "lender": lender}


LENDER_NOT_IN_MARKET = _define_warning(
    "lender_not_in_market",
    check_lender_in_market,
    "In {year}, no row of the market has the lender's id {lender}, so none was dropped. If its loans are there under "
    "another id or none, they count in its benchmarks.",
)


def check_product_fields(*, year: int, fields: Sequence[str]) -> Parameters | None:
    """Only one of the lender and its market has HMDA's codes for a product field."""
    return {"year": year, "fields": list(fields)} if fields else None


PRODUCT_MIX_INCOMPLETE = _define_warning(
    "product_mix_incomplete",
    check_product_fields,
    "In {year}, the product mix leaves out {fields:list}: the lender's file or the market lacks HMDA's codes for them.",
)


def check_unlocated_share(
    *, year: int, unlocated_count: int, lender_count: int, max_share: float
) -> Parameters | None:
    """Over `max_share` of the lender's applications in a year have no census tract."""
    if unlocated_count <= max_share * lender_count:
        return None
    return {"year": year, "unlocated_count": unlocated_count, "lender_count": lender_count}


UNLOCATED_APPLICATIONS = _define_warning(
    "unlocated_applications",
    check_unlocated_share,
    "In {year}, {unlocated_count:,} of the lender's {lender_count:,} applications have no census tract, and are in no "
    "share of the market comparison.",
    max_share=0.01,
)


def check_unclassified_share(*, area: str, unclassified_share: float, max_share: float) -> Parameters | None:
    """Over `max_share` of the lender's or the market's applications in an area are in tracts of no known minority
    share."""
    return (
        {"area": area, "unclassified_share": unclassified_share} if unclassified_share > max_share else None
    )


UNCLASSIFIED_TRACTS = _define_warning(
    "unclassified_tracts",
    check_unclassified_share,
    "{area} is not compared: {unclassified_share:.0%} of the lender's or the market's applications are in tracts that "
    "FFIEC does not list for that year. Check that the tracts are those of the year's census.",
    max_share=0.05,
)


def check_area_count(*, year: int, area_count: int, min_applications: int) -> Parameters | None:
    """The lender has `min_area_applications` in no MSA/MD, and the study names no market area."""
    return None if area_count else {"year": year, "min_applications": min_applications}


NO_MARKET_AREA = _define_warning(
    "no_market_area",
    check_area_count,
    "In {year}, the lender has {min_applications:,} comparable applications in no MSA/MD, so it is not compared with "
    "peers. Name an area with --market-area, or lower min_area_applications.",
)


def check_area_support(
    *, area: str, lender_count: int, market_count: int, min_count: int
) -> Parameters | None:
    """In a market area, the lender has no application, or the other lenders have fewer than both its count and
    `min_count`."""
    if lender_count and market_count >= min(lender_count, min_count):
        return None
    return {"area": area, "lender_count": lender_count, "market_count": market_count}


UNSUPPORTED_AREA = _define_warning(
    "unsupported_area",
    check_area_support,
    "{area} is not compared: the lender has {lender_count:,} applications there, and the other lenders in the market "
    "have {market_count:,}.",
    min_count=100,
    affects_findings=False,
)


def check_peer_count(*, areas: Sequence[str], min_peers: int) -> Parameters | None:
    """A market area has fewer than `min_peers` peers."""
    return {"areas": list(areas), "min_peers": min_peers} if areas else None


FEW_PEERS = _define_warning(
    "few_peers",
    check_peer_count,
    "The lender has fewer than {min_peers} peers in {areas:list}. Give more weight there to the comparison with all "
    "lenders, or name peers with --peer.",
    affects_findings=False,
)


def check_named_peers(*, peers: Sequence[str]) -> Parameters | None:
    """A `--peer` has no application in any market area, or is the lender itself."""
    return {"peers": list(peers)} if peers else None


ABSENT_PEERS = _define_warning(
    "absent_peers",
    check_named_peers,
    "--peer {peers:list} matches no other lender with an application in the market areas. Check the id or name.",
)


def check_adult_tract_shares(*, years: Sequence[int], first_year: int) -> Parameters | None:
    """A market comparison has a year before `first_year`, whose tracts have no bundled all-ages counts by race."""
    earlier_years = sorted({year for year in years if year < first_year})
    return {"years": earlier_years} if earlier_years else None


ADULT_TRACT_SHARES = _define_warning(
    "adult_tract_shares",
    check_adult_tract_shares,
    "Before {first_year}, the majority-Black and majority-Hispanic tract classes use the 2010 census's adults, not all "
    "ages. The minority and income classes use HMDA's own figures.",
    first_year=2022,
    affects_findings=False,
)
