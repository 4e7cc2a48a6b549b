"""Choose the census vintage of each source and year, and validate it against the tracts in the rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.options import GeographyOptions
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.domain.states import STATES
from proxygap.tasks.geography.census_tables import SUPPLIED_VINTAGE, VINTAGES
from proxygap.tasks.validation.geography import UNUSABLE_TRACTS, VINTAGE_MISMATCH

FIRST_YEAR = 2007
FIRST_YEAR_BY_VINTAGE = {2020: 2022, 2010: 2012, 2000: FIRST_YEAR}

StatesByVintage = Mapping[int, frozenset[int]]  # the state FIPS codes in each vintage's tables


@dataclass(frozen=True, kw_only=True)
class VintageMatch:
    """A row of count_vintage_matches.sql: the applications whose tracts exist in the same vintages."""

    source: int
    year: int
    state: int
    has_tract: bool
    is_county_supplied: bool  # the --census table includes the tract's county
    is_unknown: bool  # the id has the form of a tract, and is in no vintage
    vintages: list[int]
    geocoded_vintage: int | None = None  # the census of the tract, if it came from an address
    application_count: int


def get_vintage(year: int) -> int:
    """Return the census year whose tracts HMDA used in the activity `year`."""
    latest = date.today().year + 1
    if not FIRST_YEAR <= year <= latest:
        raise InputError(
            f"No census vintage is known for the year {year}: the years run from {FIRST_YEAR} to {latest}. "
            "Correct the year, or choose the census with --vintage."
        )
    return next(vintage for vintage, first in FIRST_YEAR_BY_VINTAGE.items() if year >= first)


def get_national_vintage(vintage: int, year: int, options: GeographyOptions) -> int:
    """Return the census whose national totals are used with `vintage`. For a supplied table, `year` decides."""
    if vintage == SUPPLIED_VINTAGE:
        vintage = options.vintage or (
            2010 if 0 < (year or options.year or 0) < FIRST_YEAR_BY_VINTAGE[2020] else 2020
        )
    return max(vintage, 2010)


def choose_vintages(
    matches: Sequence[VintageMatch],
    sources: Sequence[SourceProfile],
    states_by_vintage: StatesByVintage,
    options: GeographyOptions,
) -> dict[tuple[int, int], int]:
    """Return the vintage for each (source index, year) in `matches`. Year 0 denotes rows without a year."""
    groups: dict[tuple[int, int], list[VintageMatch]] = defaultdict(list)
    for match in matches:
        groups[match.source, match.year].append(match)
    years = {year for _, year in groups}
    if options.year and 0 not in years and years != {options.year}:
        raise InputError(
            f"--year {options.year} is for rows with no year, and these rows have their own. Leave it out. To "
            f"keep one year, use --where activity_year={options.year}; to choose the census, use --vintage."
        )

    chosen: dict[tuple[int, int], int] = {}
    for (source, year), group in sorted(groups.items(), reverse=True):  # a file's dated rows come first
        name = sources[source].name
        expected = SUPPLIED_VINTAGE if options.census else options.vintage
        if expected is None and (year or options.year):
            expected = get_vintage(year or options.year or 0)
        if expected is None:
            source_vintages = {
                vintage for (other_source, _), vintage in chosen.items() if other_source == source
            }
            expected = sources[source].vintage or (
                source_vintages.pop() if len(source_vintages) == 1 else None
            )
        if expected is None:
            expected = _find_only_valid_vintage(name, group, states_by_vintage)
        elif not options.vintage:
            _validate_vintage(name, group, expected, states_by_vintage)
        chosen[source, year] = expected

    states_2000 = {
        match.state
        for key, group in groups.items()
        for match in group
        if chosen[key] == 2000 and not match.geocoded_vintage
    }
    if missing_states := sorted((states_2000 & STATES.keys()) - states_by_vintage[2000]):
        raise _make_missing_2000_census_error(missing_states)
    return chosen


def _is_area_covered(match: VintageMatch, vintage: int, states_by_vintage: StatesByVintage) -> bool:
    """Return whether the tables of `vintage` include the state of `match`, or its county for a supplied table."""
    return (
        match.is_county_supplied if vintage == SUPPLIED_VINTAGE else match.state in states_by_vintage[vintage]
    )


def _count_exclusive_matches(
    matches: Sequence[VintageMatch], vintage: int, other_vintage: int, states_by_vintage: StatesByVintage
) -> int:
    """Count the applications whose tract is in `vintage` but not in `other_vintage`, which covers their area."""
    return sum(
        match.application_count
        for match in matches
        if vintage in match.vintages
        and other_vintage not in match.vintages
        and _is_area_covered(match, other_vintage, states_by_vintage)
    )


def _validate_vintage(
    name: str, matches: Sequence[VintageMatch], expected: int, states_by_vintage: StatesByVintage
) -> None:
    for alternative in reversed(VINTAGES):
        VINTAGE_MISMATCH.evaluate(
            name=name,
            alternative=alternative,
            expected="the --census table"
            if expected == SUPPLIED_VINTAGE
            else f"the {expected} census, which their year uses",
            alternative_count=_count_exclusive_matches(matches, alternative, expected, states_by_vintage),
            expected_count=_count_exclusive_matches(matches, expected, alternative, states_by_vintage),
            tract_count=sum(match.application_count for match in matches if match.has_tract),
        )


def validate_tracts(
    matches: Sequence[VintageMatch],
    sources: Sequence[SourceProfile],
    vintages: Mapping[tuple[int, int], int],
    states_by_vintage: StatesByVintage,
    options: GeographyOptions,
) -> None:
    """Raise InputError if too many of a source's tracts are unparsable, or unknown in an area that is covered.

    Unknown tracts are accepted if `options.vintage` is set.
    """
    tract_counts = [source.unparsed_tract_count for source in sources]
    unusable_counts = tract_counts.copy()
    for match in matches:
        is_in_scope = (
            _is_area_covered(match, vintages[match.source, match.year], states_by_vintage)
            or match.state not in STATES
        )
        if match.has_tract:
            tract_counts[match.source] += match.application_count
        if match.is_unknown and is_in_scope and not options.vintage:
            unusable_counts[match.source] += match.application_count
    for source, tract_count, unusable_count in zip(sources, tract_counts, unusable_counts, strict=True):
        UNUSABLE_TRACTS.evaluate(name=source.name, unusable_count=unusable_count, tract_count=tract_count)


def _find_only_valid_vintage(
    name: str, matches: Sequence[VintageMatch], states_by_vintage: StatesByVintage
) -> int:
    """Return the census that has every known tract of `matches`, if each other census lacks one."""
    if not any(match.has_tract for match in matches):
        return max(VINTAGES)  # counties and ZIP codes keep their ids, so the latest census serves
    candidates = [
        vintage for vintage in VINTAGES if any(match.state in states_by_vintage[vintage] for match in matches)
    ]
    for vintage in reversed(candidates or VINTAGES):
        if all(
            _count_exclusive_matches(matches, vintage, other_vintage, states_by_vintage)
            and not _count_exclusive_matches(matches, other_vintage, vintage, states_by_vintage)
            for other_vintage in candidates
            if other_vintage != vintage
        ):
            return vintage
    raise InputError(
        f"{name} has rows with no year, and their tracts do not show which census they are from. "
        "Give the year with --year, or the census with --vintage."
    )


def _make_missing_2000_census_error(states: Sequence[int]) -> InputError:
    state_flags = "".join(f" --state {STATES[state].postal}" for state in states) if len(states) <= 8 else ""
    return InputError(
        "Loans from 2007 to 2011 use the tracts of the 2000 census, which is not bundled. "
        f"Get it with: proxygap fetch census --vintage 2000{state_flags} (or give your own table with --census)."
    )
