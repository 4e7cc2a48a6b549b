"""Convert the numbered lines of the Census Bureau's race tables to counts by group."""

from collections.abc import Callable
from itertools import chain
from typing import Any

# Hispanic origin by race, in 73 lines: P2 and P4 of the redistricting files, and their equivalents.
# As in CFPB's method, one race with "some other race" counts as that race, and so leaves line 11.
WITH_OTHER_RACE_LINES = {"white": (17,), "black": (21,), "aian": (24,), "api": (25, 26, 27, 48)}
SINGLE_RACE_LINES = {
    "hispanic": (2,),
    "white": (5,),
    "black": (6,),
    "aian": (7,),
    "api": (8, 9),
    "other": (10,),
}
TOTAL_LINE = 1
TWO_OR_MORE_RACES_LINE = 11
LONG_TABLE_LINES = sorted(
    {TOTAL_LINE, TWO_OR_MORE_RACES_LINE, *chain(*WITH_OTHER_RACE_LINES.values(), *SINGLE_RACE_LINES.values())}
)

LineGetter = Callable[[int], Any]  # returns a line's counts, one per area


def aggregate_long_table(get_line: LineGetter) -> dict[str, Any]:
    """Return the counts per area for each of COUNT_COLUMNS, from a 73-line table such as P2 or P4."""
    counts = {
        group: sum(map(get_line, lines + WITH_OTHER_RACE_LINES.get(group, ())))
        for group, lines in SINGLE_RACE_LINES.items()
    }
    reassigned_count = sum(get_line(number) for lines in WITH_OTHER_RACE_LINES.values() for number in lines)
    return counts | {"multiracial": get_line(TWO_OR_MORE_RACES_LINE) - reassigned_count}


def aggregate_short_table(get_line: LineGetter, hispanic_line: int) -> dict[str, Any]:
    """Return the counts per area for each of COUNT_COLUMNS, from ACS table B03002 or census table P5.

    `hispanic_line` is 12 in B03002 and 10 in P5.
    """
    return {
        "white": get_line(3),
        "black": get_line(4),
        "aian": get_line(5),
        "api": get_line(6) + get_line(7),
        "other": get_line(8),
        "multiracial": get_line(9),
        "hispanic": get_line(hispanic_line),
    }
