"""Gaps as the field writes them: in percentage points, basis points or dollars, positive if the group fares worse.

The tables store the reference group's value minus the group's, in the column's own unit. Every function here takes
that stored value. A value outside the outcome's range is never printed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxygap.tasks.report.codes import CATEGORY_KINDS, Unit

Row = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class DisplayUnit:
    scale: float = 1  # displayed units per stored unit
    name: str = ""  # empty if the column's unit is not declared
    symbol: str = ""
    prefix: str = ""  # written before a figure, which then needs no name


PERCENTAGE_POINTS = DisplayUnit(scale=100, name="percentage points", symbol="pp")
DISPLAY_UNITS = {
    Unit.proportion: PERCENTAGE_POINTS,
    Unit.percent: DisplayUnit(scale=100, name="basis points", symbol="bp"),
    Unit.basis_points: DisplayUnit(name="basis points", symbol="bp"),
    Unit.dollars: DisplayUnit(name="dollars", prefix="$"),
    Unit.thousands_of_dollars: DisplayUnit(scale=1000, name="dollars", prefix="$"),
}


def get_display_unit(outcome: Row) -> DisplayUnit:
    if outcome["is_binary"]:
        return PERCENTAGE_POINTS
    name = (outcome["unit"] or "").replace("_", " ")
    return DISPLAY_UNITS.get(outcome["unit"], DisplayUnit(name=name, symbol=name))


def get_display_sign(outcome: Row) -> int:
    """1 if a displayed gap is positive where the group's value is lower, and -1 if where it is higher."""
    return 1 if outcome["higher_is_better"] or outcome["kind"] in ("audit", "band") else -1


def describe_gap_unit(outcome: Row) -> str:
    """The unit and the sign of a displayed gap, to follow the word "gap"."""
    side = "lower" if get_display_sign(outcome) > 0 else "higher"
    subject = "share" if outcome["kind"] in CATEGORY_KINDS else "rate" if outcome["is_binary"] else "mean"
    unit = get_display_unit(outcome).name or "the column's own unit"
    return f"in {unit}, positive if the group's {subject} is {side}"


def get_gap_sign(row: Row) -> int:
    """1 or -1 if the stored gap's interval excludes zero, and otherwise 0."""
    if row["gap_low"] is None or row["gap_high"] is None:
        return 0
    return int(row["gap_low"] > 0) - int(row["gap_high"] < 0)


def is_impossible(value: float | None, outcome: Row) -> bool:
    """Whether `value` is beyond 100 percentage points in a binary outcome, as an extrapolation can be."""
    return value is not None and outcome["is_binary"] and abs(value) > 1 + 1e-9


def convert_gap(gap: float, outcome: Row) -> float:
    """A stored gap as the number that is displayed."""
    return gap * get_display_sign(outcome) * get_display_unit(outcome).scale


def count_decimals(outcome: Row) -> int:
    """Enough for a tenth of a percentage point, or for 1% of an amount's standard deviation."""
    if outcome["is_binary"]:
        return 1
    return max(0, 2 - math.floor(math.log10(outcome["deviation"] * get_display_unit(outcome).scale)))


def _format_number(number: float, outcome: Row, *, is_nonzero: bool = False) -> str:
    text = f"{abs(number):,.{count_decimals(outcome)}f}"
    if is_nonzero and not text.strip("0."):
        text = np.format_float_positional(abs(number), 1, fractional=False, trim="-")
    sign = "-" if number < 0 and text.strip("0.") else ""
    return sign + get_display_unit(outcome).prefix + text


def format_gap(gap: float | None, outcome: Row) -> str:
    """The displayed figure without its unit, or "-" if there is none."""
    if gap is None or is_impossible(gap, outcome):
        return "-"
    return _format_number(convert_gap(gap, outcome), outcome)


def format_signed_gap(gap: float, outcome: Row) -> str:
    """The displayed figure with its sign and its unit's symbol, as in +4.1 pp."""
    text = format_gap(gap, outcome)
    return f"{'' if text.startswith('-') else '+'}{text} {get_display_unit(outcome).symbol}".rstrip()


def format_size(value: float, outcome: Row) -> str:
    """The absolute size of a difference without its unit. It is never rounded to zero."""
    return _format_number(abs(convert_gap(value, outcome)), outcome, is_nonzero=value != 0)


def append_unit(text: str, outcome: Row) -> str:
    unit = get_display_unit(outcome)
    return text if unit.prefix else f"{text} {unit.name}".rstrip()


def format_interval(row: Row, outcome: Row) -> str:
    """The gap's interval, clipped to 100 percentage points either way for a binary outcome."""
    limits = [row["gap_low"], row["gap_high"]]
    if None in limits or is_impossible(row["gap"], outcome):
        return "-"
    if outcome["is_binary"]:
        limits = [min(max(limit, -1), 1) for limit in limits]
    numbers = sorted(convert_gap(limit, outcome) for limit in limits)
    return " to ".join(
        _format_number(number, outcome, is_nonzero=bool(get_gap_sign(row))) for number in numbers
    )


def format_mean(mean: float, outcome: Row) -> str:
    """A group's mean of an amount. A rate that is stored in percent stays in percent."""
    if outcome["unit"] in (Unit.percent, Unit.proportion):
        return f"{mean * (100 if outcome['unit'] == Unit.proportion else 1):z,.2f}%"
    return _format_number(mean * get_display_unit(outcome).scale, outcome)
