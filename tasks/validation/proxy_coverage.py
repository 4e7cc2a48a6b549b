"""Rules on the names and geography that the proxy uses."""

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_name_coverage(*, unlisted_count: int, decided_count: int, max_share: float) -> Parameters | None:
    """The proxy uses names, and over `max_share` of the decided applications have none that is listed."""
    share = unlisted_count / decided_count
    return {"share": share} if share > max_share else None


UNLISTED_NAMES = Rule(
    code="unlisted_names",
    stage=Stage.proxy,
    severity=Severity.warning,
    thresholds={"max_share": 0.5},
    check=check_name_coverage,
    message="{share:.0%} of decided applications have no listed name, so only their geography is used.",
)


def check_geography_coverage(*, coarse_count: int, decided_count: int, max_share: float) -> Parameters | None:
    """Over `max_share` of the decided applications have neither a listed name nor an area finer than a county."""
    share = coarse_count / decided_count
    return {"share": share} if share > max_share else None


COARSE_PLACES = Rule(
    code="coarse_places",
    stage=Stage.proxy,
    severity=Severity.warning,
    thresholds={"max_share": 0.25},
    check=check_geography_coverage,
    message="{share:.0%} of decided applications have no place finer than a county, which hides most of a gap. "
    "Tracts, ZIP codes, or coordinates with --boundaries would show more.",
)


def check_tract_concentration(
    *, tract_count: int, pooled_count: int, empty_count: int, max_empty_ratio: float
) -> Parameters | None:
    """Tracts with enough applications for a rate outnumber those with only a few, and empty tracts outnumber them by
    a factor of over `max_empty_ratio`. Home addresses are more dispersed."""
    if not pooled_count < tract_count - pooled_count - empty_count < empty_count / max_empty_ratio:
        return None
    return {"used_count": tract_count - empty_count, "tract_count": tract_count}


CONCENTRATED_TRACTS = Rule(
    code="concentrated_tracts",
    stage=Stage.proxy,
    severity=Severity.warning,
    thresholds={"max_empty_ratio": 3},
    check=check_tract_concentration,
    message="The applications crowd into {used_count:,} of their counties' {tract_count:,} tracts. If those are "
    "the addresses of branches or dealers, the proxy hides a gap: give the applicant's home, or the "
    "property.",
)
