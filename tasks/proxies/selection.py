"""Choose the proxy that the input columns support, or none if the reported groups must suffice."""

from dataclasses import dataclass

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.applications import Applications, CensusProvenance, ScoredApplications
from proxygap.tasks.domain.options import ProxyOptions
from proxygap.tasks.domain.proxy_method import ProxyMethod, has_any_proxy
from proxygap.tasks.domain.roles import CO_APPLICANT_NAMES, FULL_NAME_ROLES, NAME_ROLES, PROBABILITY_ROLES
from proxygap.tasks.domain.statuses import DECIDED
from proxygap.tasks.proxies.scoring import score_applications


@dataclass(frozen=True, kw_only=True)
class DecidedInputs:
    """Which inputs at least one approved or denied application has."""

    has_reported_group: bool
    has_geography: bool  # a geographic code, whether or not a census contains it


def summarize_decided_inputs(applications: Applications) -> DecidedInputs:
    """Return which inputs the decided applications have, as opposed to which columns the sources have."""
    rows = applications.database.run_query(
        "proxies/summarize_decided_inputs", decided=list(map(int, DECIDED))
    )
    return DecidedInputs(**rows.to_pylist()[0])


def choose_proxy(applications: Applications, options: ProxyOptions) -> ProxyMethod:
    """Return the most informative proxy for `options.attribute` that the mapped columns support."""
    sources = applications.sources
    has_probabilities = [any(role in PROBABILITY_ROLES for role in source.columns) for source in sources]
    if all(has_probabilities):
        return ProxyMethod.supplied
    if any(has_probabilities):
        raise InputError(
            f"{sources[has_probabilities.index(True)].name} has probabilities and "
            f"{sources[has_probabilities.index(False)].name} has none. "
            f"Give them in every file, or ignore them with --column p_{options.groups[0]}="
        )
    roles = {role for source in sources for role in source.columns}
    if roles.isdisjoint(NAME_ROLES):
        return ProxyMethod.geography if options.attribute == "race" else ProxyMethod.none
    if options.attribute == "sex":
        return ProxyMethod.first_name
    if options.cfpb:
        return ProxyMethod.cfpb
    first_name_roles = {"first_name", *FULL_NAME_ROLES, *CO_APPLICANT_NAMES[1:]}
    return ProxyMethod.bifsg if roles & first_name_roles else ProxyMethod.bisg


def choose_optional_proxy(applications: Applications, options: ProxyOptions) -> ProxyMethod:
    """As `choose_proxy`, but return `none` if there are reported groups and no geographic code to proxy from."""
    proxy = choose_proxy(applications, options)
    if proxy is ProxyMethod.geography:
        inputs = summarize_decided_inputs(applications)
        # Unparsable tracts go on to the census join, which raises an error if there are many.
        has_unparsable_tracts = any(source.unparsed_tract_count for source in applications.sources)
        if inputs.has_reported_group and not inputs.has_geography and not has_unparsable_tracts:
            return ProxyMethod.none
    return proxy


def drop_unusable_proxy(scored: ScoredApplications, options: ProxyOptions) -> ScoredApplications:
    """Fall back to the reported groups, if there are any, when no decided application has probabilities."""
    if scored.proxy is ProxyMethod.none or has_any_proxy(scored.decided_bases):
        return scored
    if not summarize_decided_inputs(scored.applications).has_reported_group:
        return scored
    return score_applications(scored.applications, ProxyMethod.none, CensusProvenance(), options)
